package wire_test

import (
	"bytes"
	"testing"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

// highestOpcode is above every opcode, so that the seeds have each layout.
const highestOpcode = 800

// roundTrip checks that whatever decodes is encoded as something no longer,
// which then decodes to the same.
func roundTrip(t *testing.T, frame []byte, recode func([]byte) ([]byte, error)) {
	once, err := recode(frame)
	if err != nil {
		return
	}
	once = once[jute.PrefixBytes:]
	if len(once) > len(frame) {
		t.Fatalf("%x grew to %x", frame, once)
	}
	if twice, err := recode(once); err != nil || !bytes.Equal(twice[jute.PrefixBytes:], once) {
		t.Fatalf("%x became %x, with error %v", once, twice, err)
	}
}

// addLayouts adds a seed for each opcode whose message has a body.
func addLayouts(encode func(wire.Opcode) []byte, add func(wire.Opcode, []byte)) {
	bare := len(encode(wire.OpPing))
	for opcode := range wire.Opcode(highestOpcode) {
		if frame := encode(opcode); len(frame) > bare {
			add(opcode, frame[jute.PrefixBytes:])
		}
	}
}

func FuzzRequest(f *testing.F) {
	addLayouts(func(opcode wire.Opcode) []byte {
		part := wire.Op{Opcode: wire.OpCreate, Path: "/a", Data: []byte("x"), ACL: znode.OpenACL()}
		request := wire.Request{Op: part, Ops: []wire.Op{part}, Watches: wire.Watches{Data: []string{"/a"}, Recursive: []string{"/"}}}
		if request.Opcode = opcode; opcode == wire.OpMultiRead {
			request.Ops[0].Opcode = wire.OpGetData
		}
		return request.Append(nil)
	}, func(_ wire.Opcode, frame []byte) { f.Add(frame) })
	f.Fuzz(func(t *testing.T, frame []byte) {
		roundTrip(t, frame, func(frame []byte) ([]byte, error) {
			var request wire.Request
			err := request.Decode(frame)
			return request.Append(nil), err
		})
	})
}

func FuzzReply(f *testing.F) {
	addLayouts(func(opcode wire.Opcode) []byte {
		part := wire.Result{Opcode: wire.OpGetData, Path: "/a", Data: []byte("x"), ACL: znode.OpenACL(), Names: []string{"b"}}
		reply := wire.Reply{Result: part, Results: []wire.Result{part, {Opcode: wire.OpError}}, Identities: []znode.Identity{znode.Anyone}}
		reply.Opcode = opcode
		return reply.Append(nil)
	}, func(opcode wire.Opcode, frame []byte) { f.Add(int32(opcode), frame) })
	f.Fuzz(func(t *testing.T, opcode int32, frame []byte) {
		roundTrip(t, frame, func(frame []byte) ([]byte, error) {
			var reply wire.Reply
			err := reply.Decode(frame, wire.Opcode(opcode))
			return reply.Append(nil), err
		})
	})
}

func FuzzEvent(f *testing.F) {
	f.Add((&wire.Event{Zxid: 1, Type: znode.Created, Path: "/a"}).Append(nil)[jute.PrefixBytes:])
	f.Fuzz(func(t *testing.T, frame []byte) {
		roundTrip(t, frame, func(frame []byte) ([]byte, error) {
			var event wire.Event
			err := event.Decode(frame)
			return event.Append(nil), err
		})
	})
}

func FuzzHandshake(f *testing.F) {
	seed := wire.ConnectRequest{Handshake: wire.Handshake{Session: 1, Password: make([]byte, wire.PasswordBytes), HasReadOnly: true}}
	f.Add(seed.Append(nil)[jute.PrefixBytes:])
	f.Add(seed.Handshake.Append(nil)[jute.PrefixBytes:])
	f.Fuzz(func(t *testing.T, frame []byte) {
		roundTrip(t, frame, func(frame []byte) ([]byte, error) {
			var request wire.ConnectRequest
			err := request.Decode(frame)
			return request.Append(nil), err
		})
		roundTrip(t, frame, func(frame []byte) ([]byte, error) {
			var reply wire.Handshake
			err := reply.Decode(frame)
			return reply.Append(nil), err
		})
	})
}
