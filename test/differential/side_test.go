//go:build external

package differential

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/znode"
)

// clients is how many sessions can be open at once.
const clients = 5

// A step is what one client does while the others are idle. Its parts happen
// in the order of its fields.
type step struct {
	Client int
	Dial   *dial
	// Requests are sent in one piece, without waiting for replies.
	Requests []wire.Request
	// Resize cuts bytes from the end of each request, or pads it.
	Resize int
	// HangUp closes the socket and leaves the session open.
	HangUp bool
	// AwaitGone makes client 0 wait until the server has removed this node.
	AwaitGone string
}

// A dial is a handshake.
type dial struct {
	Member        int
	TimeoutMillis int32
	// Resume asks for the client's latest session, be it open or closed.
	Resume        bool
	WrongPassword bool
	// FromFuture claims to have seen a zxid that the server has not.
	FromFuture            bool
	HasReadOnly, ReadOnly bool
}

// An observation is something that a server did to a client.
type observation struct {
	Client int
	// Exactly one of these is set.
	Handshake *wire.Handshake
	Reply     *wire.Reply
	Event     *wire.Event
	Closed    bool
}

// A record is all that a step caused, in each client's order of arrival.
type record struct {
	began, ended time.Time
	seen         []observation
}

// A side is one of the two services under comparison, with its clients.
type side struct {
	addrs   []string
	clients [clients]client
	names   translator
	seen    []observation // in the current step
}

type client struct {
	conn    *wiretest.Conn // nil while disconnected
	session wire.Handshake // the latest that was granted
}

// play takes a step and returns what it caused, in terms common to both sides.
func (s *side) play(st step) ([]observation, error) {
	s.seen = nil
	began := time.Now()
	err := s.act(st)
	if err == nil {
		err = s.settle()
	}
	if err != nil {
		return s.seen, err
	}
	return s.seen, s.names.translate(record{began, time.Now(), s.seen})
}

func (s *side) act(st step) error {
	if st.Dial != nil {
		if err := s.dial(st.Client, *st.Dial); err != nil {
			return err
		}
	}
	if err := s.exchange(st); err != nil {
		return err
	}
	if st.HangUp {
		s.hangUp(st.Client)
	}
	if st.AwaitGone != "" {
		return s.awaitGone(st.AwaitGone)
	}
	return nil
}

// settlePath tells the syncs of settle from those that a step asked for.
const settlePath = "/settle"

func (o observation) isSettling() bool { return o.Reply != nil && o.Reply.Path == settlePath }

// settle syncs every connection. That collects the events owed to it, and
// brings its member up to date, so that the next step has only one right outcome.
func (s *side) settle() error {
	for _, c := range s.clients {
		if c.conn != nil {
			if err := c.conn.Send(request(wire.OpSync, settlePath)); err != nil && !isClosed(err) {
				return err
			}
		}
	}
	for i := range s.clients {
		if _, err := s.receive(i); err != nil {
			return err
		}
	}
	return nil
}

func (s *side) dial(i int, d dial) error {
	c := &s.clients[i]
	hello := wire.ConnectRequest{Handshake: wire.Handshake{
		TimeoutMillis: d.TimeoutMillis, Password: make([]byte, wire.PasswordBytes),
		HasReadOnly: d.HasReadOnly, ReadOnly: d.ReadOnly,
	}}
	if d.Resume {
		hello.Session, hello.Password = c.session.Session, bytes.Clone(c.session.Password)
	}
	if d.WrongPassword {
		hello.Password[0]++
	}
	if d.FromFuture {
		hello.LastZxidSeen = 1 << 62
	}
	conn, err := wiretest.Dial(s.addrs[d.Member%len(s.addrs)], hello)
	if isClosed(err) {
		s.seen = append(s.seen, observation{Client: i, Closed: true})
		return nil
	} else if err != nil {
		return err
	}
	s.seen = append(s.seen, observation{Client: i, Handshake: new(conn.Handshake)})

	// A refusal ends the new connection, and a resume the old one.
	loser, winner := conn, c.conn
	if conn.Handshake.Session != 0 {
		loser, winner, c.session = c.conn, conn, conn.Handshake
	}
	c.conn = loser
	_, err = s.receive(i)
	c.conn = winner
	return err
}

func (s *side) exchange(st step) error {
	if len(st.Requests) == 0 {
		return nil
	}
	// What a setWatches may name depends on the requests before it.
	if i := 1 + slices.IndexFunc(st.Requests[1:], restoresWatches); i > 0 {
		first, rest := st, st
		first.Requests, rest.Requests = st.Requests[:i], st.Requests[i:]
		return cmp.Or(s.exchange(first), s.exchange(rest))
	}
	if err := s.send(st); err != nil && !isClosed(err) {
		return err
	}
	for range st.Requests {
		reply, err := s.receive(st.Client)
		if err == nil && reply != nil && isLastWord(reply) {
			_, err = s.receive(st.Client)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *side) send(st step) error {
	conn := s.clients[st.Client].conn
	if conn == nil {
		return fmt.Errorf("client %d is not connected", st.Client)
	}
	requests := slices.Clone(st.Requests)
	for i := range requests {
		requests[i].Watches.Since = s.names.ownZxid(requests[i].Watches.Since)
	}
	if w := &requests[0].Watches; restoresWatches(requests[0]) && st.Resize >= 0 {
		// See TestDeliberateDifferences. The question is asked off the record.
		unreadable := func(path string) bool {
			reply, _ := conn.Call(wire.Request{Xid: 1, Op: wire.Op{Opcode: wire.OpGetData, Path: path}})
			return reply.Code == wire.NoAuth
		}
		w.Data, w.Children = slices.DeleteFunc(slices.Clone(w.Data), unreadable), slices.DeleteFunc(slices.Clone(w.Children), unreadable)
	}
	if st.Resize == 0 {
		return conn.Send(requests...)
	}
	for _, r := range requests {
		frame := contents(r)
		resized := make([]byte, len(frame)+st.Resize)
		copy(resized, frame)
		if err := conn.SendFrame(resized); err != nil {
			return err
		}
	}
	return nil
}

func restoresWatches(r wire.Request) bool {
	return r.Opcode == wire.OpSetWatches || r.Opcode == wire.OpSetWatches2
}

// isLastWord reports whether the server must close the connection after reply.
func isLastWord(reply *wire.Reply) bool {
	return reply.Opcode == wire.OpCloseSession || reply.Code == wire.AuthFailed ||
		reply.Code == wire.Unimplemented && reply.Zxid == wire.NoZxid
}

// receive observes a client's connection, if it has one, up to the next reply
// or the end.
func (s *side) receive(i int) (*wire.Reply, error) {
	conn := s.clients[i].conn
	if conn == nil {
		return nil, nil
	}
	reply, err := conn.Receive()
	for _, event := range conn.Events {
		s.seen = append(s.seen, observation{Client: i, Event: &event})
	}
	conn.Events = nil
	switch {
	case isClosed(err):
		s.seen = append(s.seen, observation{Client: i, Closed: true})
		s.hangUp(i)
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("client %d: %w", i, err)
	}
	s.seen = append(s.seen, observation{Client: i, Reply: &reply})
	return &reply, nil
}

// awaitGone polls off the record, except that events stay queued for settle.
func (s *side) awaitGone(path string) error {
	conn := s.clients[0].conn
	// Its member may not have heard of the node yet.
	if _, err := conn.Call(request(wire.OpSync, path)); err != nil {
		return err
	}
	poll := request(wire.OpExists, path)
	poll.Xid = 1 // Otherwise the number of polls would show in later xids.
	for deadline := time.Now().Add(ensemble.Patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if reply, err := conn.Call(poll); err != nil || reply.Code == wire.NoNode {
			return err
		}
	}
	return fmt.Errorf("%s is still there after %v", path, ensemble.Patience)
}

func (s *side) hangUp(i int) {
	if c := &s.clients[i]; c.conn != nil {
		_ = c.conn.Close() // Nothing more is wanted from it.
		c.conn = nil
	}
}

func isClosed(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func request(opcode wire.Opcode, path string) wire.Request {
	return wire.Request{Op: wire.Op{Opcode: opcode, Path: path, Version: znode.AnyVersion}}
}

// headerBytes is the size of a request's xid and opcode.
const headerBytes = 8

// contents returns a request's frame without its length.
func contents(r wire.Request) []byte { return r.Append(nil)[jute.PrefixBytes:] }
