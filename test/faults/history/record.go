package history

import (
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/znode"
)

// A Target is a member as a client reaches it.
type Target struct {
	Member  int
	Address string
	// Disturbances returns another number after, and all through, anything
	// that may close the member's connections.
	Disturbances func() int
}

// A recorder is the least that a client must do to keep a session: it resumes
// it, and restores its watches. It never pings or retries by itself.
type recorder struct {
	history *History
	// patience, unless zero, is how long it waits before it leaves a member.
	patience time.Duration
	password []byte
	lastZxid znode.Zxid
	values   int
	marked   bool
	watches  watchSet
	// following is what resumeWatches will ask for, if the session uses that.
	following *wire.Watches

	link         *wiretest.Conn // nil while disconnected
	target       Target
	disturbances int
}

// NewSession adds a session that has yet to connect. Unless patience is zero,
// it leaves a member that takes longer than that to answer.
func (h *History) NewSession(timeout, patience time.Duration) *Session {
	s := &Session{Timeout: timeout, recorder: recorder{
		history: h, patience: patience, password: make([]byte, wire.PasswordBytes), watches: watchSet{},
	}}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Sessions = append(h.Sessions, s)
	return s
}

// Follow has the session watch all of the Playground with resumeWatches, which
// replays what it misses between connections. It must set no other watch.
func (s *Session) Follow() {
	s.following = &wire.Watches{Since: s.history.Initial[Playground].Stat.Czxid, Recursive: []string{Playground}}
}

// Connected reports whether Exchange may be called.
func (s *Session) Connected() bool { return s.link != nil }

// Connect makes one attempt to open or resume the session.
func (s *Session) Connect(target Target) {
	s.Leave()
	s.target, s.disturbances = target, target.Disturbances()
	conn := &Conn{Member: target.Member, Dialled: s.history.Now()}
	s.Conns = append(s.Conns, conn)
	var err error
	if s.link, err = s.dial(); err != nil {
		s.end(err)
		return
	}
	answer := s.link.Handshake
	if answer.Session == 0 {
		s.Refused = s.history.Now()
		s.Leave()
		return
	}
	conn.Opened = s.history.Now()
	s.ID, s.password, s.Timeout = answer.Session, answer.Password, time.Duration(answer.TimeoutMillis)*time.Millisecond

	var first []wire.Request
	if s.following != nil {
		first = append(first, wire.Request{Op: wire.Op{Opcode: wire.OpResumeWatches}, Watches: *s.following})
	} else if len(s.watches) > 0 {
		first = append(first, wire.Request{Op: wire.Op{Opcode: wire.OpSetWatches2}, Watches: s.watches.since(s.lastZxid)})
	}
	if !s.marked {
		home := sessionPath(s.ID)
		first = append(first, s.Transaction(Create(home, "", wire.ModePersistent), Create(home+"/alive", "", wire.ModeEphemeral)))
	}
	// If the mark is refused, an earlier attempt has made it.
	s.marked = s.Exchange(first...) != nil || s.marked
}

var errImpatient = errors.New("the client gave up waiting")

func (s *Session) dial() (*wiretest.Conn, error) {
	address, request := s.target.Address, wire.ConnectRequest{LastZxidSeen: s.lastZxid, Handshake: wire.Handshake{
		TimeoutMillis: int32(s.Timeout.Milliseconds()), Session: s.ID, Password: s.password,
	}}
	var link *wiretest.Conn
	result, abandoned := make(chan error), make(chan struct{})
	go func() {
		var err error
		link, err = wiretest.Dial(address, request)
		select {
		case result <- err:
		case <-abandoned:
			if err == nil {
				link.Close()
			}
		}
	}()
	if s.patience > 0 {
		defer time.AfterFunc(s.patience, func() { close(abandoned) }).Stop()
	}
	select {
	case err := <-result:
		return link, err
	case <-abandoned:
		return nil, errImpatient
	}
}

// Exchange sends the requests one after another and then waits for their
// replies. It returns nil if the connection ended first.
func (s *Session) Exchange(requests ...wire.Request) []*Op {
	conn, link := s.Conns[len(s.Conns)-1], s.link
	if s.patience > 0 {
		defer time.AfterFunc(s.patience, func() { link.Close() }).Stop()
	}
	ops := make([]*Op, len(requests))
	for i, request := range requests {
		ops[i] = &Op{Request: request, Sent: s.history.Now()}
		conn.Ops = append(conn.Ops, ops[i])
		if err := link.Send(request); err != nil {
			s.end(err)
			return nil
		}
	}
	for _, op := range ops {
		reply, err := link.Receive()
		if err != nil {
			s.end(err)
			return nil
		}
		op.Answered, op.Reply, op.Events = s.history.Now(), &reply, s.takeEvents()
		s.watches.add(op)
		if zxid, ok := op.shown(); ok {
			s.lastZxid = max(s.lastZxid, zxid)
			s.followed(zxid, 0)
		}
	}
	return ops
}

// Leave closes the connection, if there is one, but not the session.
func (s *Session) Leave() {
	if s.Connected() {
		s.end(net.ErrClosed)
	}
}

func (s *Session) takeEvents() []wire.Event {
	events := s.link.Events
	s.link.Events = nil
	for _, event := range events {
		s.watches.fire(event.Type, event.Path)
		s.followed(event.Zxid, event.Position)
	}
	return events
}

func (s *Session) followed(zxid znode.Zxid, position int32) {
	if s.following != nil {
		s.following.Since, s.following.Position = zxid, position
	}
}

func (s *Session) end(cause error) {
	conn := s.Conns[len(s.Conns)-1]
	conn.Closed, conn.Cause, conn.Disturbed = s.history.Now(), cause.Error(), s.target.Disturbances() != s.disturbances
	_, fromNetwork := errors.AsType[*net.OpError](cause)
	switch {
	case errors.Is(cause, net.ErrClosed), errors.Is(cause, errImpatient):
		conn.Ending = Left
	case errors.Is(cause, os.ErrDeadlineExceeded):
		conn.Ending = Hung
	case fromNetwork, errors.Is(cause, io.EOF), errors.Is(cause, io.ErrUnexpectedEOF):
		conn.Ending = Dropped
	default:
		conn.Ending = Garbled
	}
	if s.Connected() {
		conn.LastEvents = s.takeEvents()
		s.link.Close()
		s.link = nil
	}
}
