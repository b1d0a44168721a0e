package client

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/coordd/coordd/internal/wire"
)

// configPath is outside any chroot.
const configPath = "/zookeeper/config"

// An Ensemble is the list of members.
type Ensemble struct {
	// Servers has a line for each, as "server.1=host:2888:3888:participant;host:2181".
	// A lone server has none.
	Servers []string
	Version Zxid
}

// Ensemble returns the list of members, whatever the Client's chroot.
func (c *Client) Ensemble(ctx context.Context, options ...ReadOption) (Ensemble, error) {
	request := wire.Request{Op: wire.Op{Opcode: wire.OpGetData, Path: configPath}}
	return newFuture(ctx, c, "list the members", "", &request, ensembleResult).with(options).run()
}

func ensembleResult(_ *call, reply *wire.Reply) (e Ensemble, err error) {
	for line := range strings.FieldsSeq(string(reply.Data)) {
		if hex, isVersion := strings.CutPrefix(line, "version="); isVersion {
			version, _ := strconv.ParseInt(hex, 16, 64)
			e.Version = Zxid(version)
		} else {
			e.Servers = append(e.Servers, line)
		}
	}
	return e, reply.Code.Err()
}

// A Reconfiguration is a change of members. coordd takes one at a time.
type Reconfiguration struct {
	// Add has lines like those of Ensemble.Servers.
	Add    []string
	Remove []int64
	// IfVersion, unless zero, must be the Ensemble's.
	IfVersion Zxid
}

// Reconfigure changes the members, and returns the new list. The servers need
// reconfigEnabled, and the Client must be allowed to write /zookeeper/config.
func (c *Client) Reconfigure(ctx context.Context, change Reconfiguration) (Ensemble, error) {
	leaving := make([]string, len(change.Remove))
	for i, id := range change.Remove {
		leaving[i] = strconv.FormatInt(id, 10)
	}
	request := wire.Request{Op: wire.Op{Opcode: wire.OpReconfig}, Reconfig: wire.Reconfig{
		Joining: strings.Join(change.Add, ","), Leaving: strings.Join(leaving, ","),
		FromVersion: cmp.Or(change.IfVersion, wire.AnyConfigVersion),
	}}
	return newFuture(ctx, c, "change the members", "", &request, ensembleResult).write().run()
}
