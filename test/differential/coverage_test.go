//go:build external

package differential

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

// coverage counts the kinds of outcome that a run has compared. Two services
// also agree on a run in which every request fails, so agreement is not enough.
type coverage map[string]int

// outcomes lists, for each opcode, the codes that every run must meet.
var outcomes = map[wire.Opcode][]wire.Code{
	wire.OpCreate:               createCodes,
	wire.OpCreate2:              createCodes,
	wire.OpCreateContainer:      {wire.OK, wire.BadArguments},
	wire.OpCreateTTL:            {wire.OK, wire.BadArguments},
	wire.OpDelete:               {wire.OK, wire.BadArguments, wire.NoNode, wire.NoAuth, wire.BadVersion, wire.NotEmpty},
	wire.OpSetData:              {wire.OK, wire.BadArguments, wire.NoNode, wire.NoAuth, wire.BadVersion},
	wire.OpSetACL:               {wire.OK, wire.BadArguments, wire.NoNode, wire.NoAuth, wire.BadVersion, wire.InvalidACL},
	wire.OpExists:               readCodes,
	wire.OpGetData:              readCodes,
	wire.OpGetACL:               readCodes,
	wire.OpGetChildren:          readCodes,
	wire.OpGetChildren2:         readCodes,
	wire.OpGetAllChildrenNumber: readCodes,
	wire.OpGetEphemerals:        {wire.OK},
	wire.OpSync:                 {wire.OK},
	wire.OpPing:                 {wire.OK},
	wire.OpWhoAmI:               {wire.OK},
	wire.OpCheck:                {wire.Unimplemented},
	wire.OpMulti:                {wire.OK, wire.MarshallingError},
	wire.OpMultiRead:            {wire.OK, wire.MarshallingError},
	wire.OpAddWatch:             {wire.OK, wire.MarshallingError},
	wire.OpCheckWatches:         {wire.OK, wire.NoWatcher},
	wire.OpRemoveWatches:        {wire.OK, wire.NoWatcher},
	wire.OpSetWatches:           {wire.OK},
	wire.OpSetWatches2:          {wire.OK},
	wire.OpAuth:                 {wire.OK, wire.AuthFailed},
	wire.OpCloseSession:         {wire.OK},
}

var (
	createCodes = []wire.Code{
		wire.OK, wire.BadArguments, wire.NoNode, wire.NoAuth, wire.NodeExists, wire.NoChildrenForEphemerals, wire.InvalidACL,
	}
	readCodes = []wire.Code{wire.OK, wire.NoNode, wire.NoAuth}
)

// sights are the other things that every run must meet.
var sights = map[string]func(step, observation) bool{
	"a resumed session": func(st step, o observation) bool {
		return o.Handshake != nil && st.Dial.Resume && o.Handshake.Session != 0
	},
	"a wrong password": func(st step, o observation) bool {
		return o.Handshake != nil && st.Dial.WrongPassword
	},
	"a closed session's handshake": func(st step, o observation) bool {
		return o.Handshake != nil && !st.Dial.WrongPassword && o.Handshake.Session == 0
	},
	"a client from the future": func(st step, o observation) bool {
		return o.Closed && st.Dial != nil && st.Dial.FromFuture
	},
	"an unknown opcode": func(_ step, o observation) bool {
		return o.Reply != nil && outcomes[o.Reply.Opcode] == nil
	},
	"a truncated read": func(st step, o observation) bool {
		return o.Reply != nil && st.Resize < 0 && o.Reply.Code == wire.MarshallingError
	},
	"an event from a closed session": func(st step, o observation) bool {
		return o.Event != nil && len(st.Requests) > 0 && st.Requests[0].Opcode == wire.OpCloseSession
	},
	"an event for another client": func(st step, o observation) bool { return o.Event != nil && o.Client != st.Client },
	"an event in a burst": func(st step, o observation) bool {
		return o.Event != nil && o.Client == st.Client && len(st.Requests) > 2
	},
	"null data": func(_ step, o observation) bool {
		return o.succeeded(wire.OpGetData) && o.Reply.Data == nil
	},
	"empty data": func(_ step, o observation) bool {
		return o.succeeded(wire.OpGetData) && o.Reply.Data != nil && len(o.Reply.Data) == 0
	},
	"a list of ephemerals": func(_ step, o observation) bool {
		return o.succeeded(wire.OpGetEphemerals) && len(o.Reply.Names) > 0
	},
	"a hidden hash": func(_ step, o observation) bool {
		return o.succeeded(wire.OpGetACL) && slices.ContainsFunc(o.Reply.ACL, func(e znode.ACL) bool { return strings.HasSuffix(e.ID, ":x") })
	},
	"the superuser": func(_ step, o observation) bool {
		return o.succeeded(wire.OpWhoAmI) && slices.Contains(o.Reply.Identities, znode.Identity{Scheme: znode.SchemeDigest, ID: "super"})
	},
}

func (o observation) succeeded(opcode wire.Opcode) bool {
	return o.Reply != nil && o.Reply.Opcode == opcode && o.Reply.Code == wire.OK
}

func replyKey(opcode wire.Opcode, code wire.Code) string {
	return fmt.Sprintf("opcode %d with code %v", opcode, code)
}

func partKey(opcode wire.Opcode, code wire.Code) string { return "a part of " + replyKey(opcode, code) }

func eventKey(event znode.EventType, catchUp bool) string {
	return fmt.Sprintf("event %d with catch-up %t", event, catchUp)
}

func modeKey(mode wire.CreateMode) string { return fmt.Sprintf("a node of mode %d", mode) }

func (c coverage) add(st step, seen []observation) {
	for _, o := range seen {
		for name, in := range sights {
			if in(st, o) {
				c[name]++
			}
		}
		switch {
		case o.Event != nil:
			c[eventKey(o.Event.Type, o.Event.Zxid == wire.NoZxid)]++
		case o.Reply != nil && !o.isSettling():
			c[replyKey(o.Reply.Opcode, o.Reply.Code)]++
			for _, part := range o.Reply.Results {
				c[partKey(part.Opcode, part.Code)]++
			}
			if r := st.Requests[0]; len(st.Requests) == 1 && r.ACL != nil && r.Opcode != wire.OpSetACL && o.Reply.Code == wire.OK {
				c[modeKey(r.Mode)]++
			}
		}
	}
}

// missing lists what the run should have met and has not.
func (c coverage) missing() []string {
	var wanted []string
	for name := range sights {
		wanted = append(wanted, name)
	}
	for opcode, codes := range outcomes {
		for _, code := range codes {
			wanted = append(wanted, replyKey(opcode, code))
		}
	}
	for _, opcode := range []wire.Opcode{
		wire.OpCreate, wire.OpCreate2, wire.OpDelete, wire.OpSetData, wire.OpCheck, wire.OpGetData, wire.OpGetChildren,
	} {
		wanted = append(wanted, partKey(opcode, wire.OK))
	}
	for _, code := range append([]wire.Code{wire.RuntimeInconsistency, wire.BadVersion, wire.NotEmpty}, createCodes...) {
		wanted = append(wanted, partKey(wire.OpError, code))
	}
	for event := znode.Created; event <= znode.ChildrenChanged; event++ {
		wanted = append(wanted, eventKey(event, false), eventKey(event, true))
	}
	for mode := wire.ModePersistent; mode.Valid(); mode++ {
		wanted = append(wanted, modeKey(mode))
	}
	slices.Sort(wanted)
	return slices.DeleteFunc(wanted, func(key string) bool { return c[key] > 0 })
}
