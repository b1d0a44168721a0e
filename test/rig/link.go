package rig

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/wire"
)

// A Fate is what a Link does with a request.
type Fate int

const (
	// Pass delivers the request and its reply.
	Pass Fate = iota
	// LoseRequest breaks the connection instead of delivering the request.
	LoseRequest
	// LoseReply breaks the connection instead of delivering the reply.
	LoseReply
	// HoldReply delivers nothing from the reply on, until Mend.
	HoldReply
)

// A Link carries one client's connections, frame by frame. It takes no notice
// of the handshake, or of the question what the server offers.
type Link struct {
	mu         sync.Mutex
	sockets    []net.Conn
	down, deaf bool
	mended     chan struct{}
	strike     *strike
	requests   []wire.Request
	events     int
	handshake  wire.Handshake
}

type strike struct {
	fate    Fate
	matches func(*wire.Request) bool
	met     chan struct{}
}

var errDown = errors.New("the link is down")

// DialDirect is for a client with more traffic than a Link should record.
func DialDirect(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// Dial is for client.WithDialer.
func (l *Link) Dial(ctx context.Context, address string) (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down {
		return nil, errDown
	}
	server, err := DialDirect(ctx, address)
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	l.sockets = []net.Conn{server, far}
	r := &relay{link: l, client: far, server: server, struck: map[int32]*strike{}}
	go r.copy(server, far, r.judgeRequest)
	go r.copy(far, server, r.judgeReply)
	return near, nil
}

// Drop breaks the connection.
func (l *Link) Drop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, socket := range l.sockets {
		_ = socket.Close()
	}
}

// Cut breaks the connection, and refuses new ones until Mend.
func (l *Link) Cut() {
	l.mu.Lock()
	l.down = true
	l.mu.Unlock()
	l.Drop()
}

// Deafen breaks each connection when a server first speaks, until Mend. So the
// servers go on hearing the client, and it hears nothing.
func (l *Link) Deafen() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deaf = true
}

// Mend ends a Cut or Deafen, and lets a held reply go on.
func (l *Link) Mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down, l.deaf = false, false; l.mended != nil {
		close(l.mended)
		l.mended = nil
	}
}

// Strike gives a fate to the next request that has one of the opcodes. The
// channel is closed when the fate has been met.
func (l *Link) Strike(fate Fate, opcodes ...wire.Opcode) <-chan struct{} {
	return l.StrikeIf(fate, func(request *wire.Request) bool { return slices.Contains(opcodes, request.Opcode) })
}

// StrikeIf is Strike for the next request that matches.
func (l *Link) StrikeIf(fate Fate, matches func(*wire.Request) bool) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.strike = &strike{fate, matches, make(chan struct{})}
	return l.strike.met
}

// Requests returns those sent so far that have the opcode, without their data.
func (l *Link) Requests(opcode wire.Opcode) (matching []wire.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, request := range l.requests {
		if request.Opcode == opcode {
			matching = append(matching, request)
		}
	}
	return matching
}

// Events returns how many watch events the servers have sent.
func (l *Link) Events() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.events
}

// A relay is one connection of a Link, whose mutex guards it.
type relay struct {
	link           *Link
	client, server net.Conn
	struck         map[int32]*strike
}

func (r *relay) copy(to, from net.Conn, judge func(frame []byte, first bool) (pass bool)) {
	defer r.client.Close()
	defer r.server.Close()
	frames := jute.NewFrameReader(from, 1<<30)
	var batch []byte
	for first := true; ; first = false {
		frame, err := frames.Next()
		if err != nil || !judge(frame, first) {
			return
		}
		encoder := jute.Encoder(batch[:0])
		jute.Bytes(&encoder, &frame)
		batch = encoder.Buffer()
		if _, err := to.Write(batch); err != nil {
			return
		}
	}
}

func (r *relay) judgeRequest(frame []byte, first bool) bool {
	var request wire.Request
	if first || request.Decode(frame) != nil || request.Path == wire.FeaturesPath {
		return true
	}
	l := r.link
	l.mu.Lock()
	defer l.mu.Unlock()
	request.Data = nil
	l.requests = append(l.requests, request)
	s := l.strike
	if s == nil || !s.matches(&request) {
		return true
	}
	if l.strike, r.struck[request.Xid] = nil, s; s.fate == LoseRequest {
		close(s.met)
	}
	return s.fate != LoseRequest
}

func (r *relay) judgeReply(frame []byte, first bool) bool {
	var xid int32
	header := jute.Decoder(frame)
	jute.Int(&header, &xid)
	l := r.link
	l.mu.Lock()
	defer l.mu.Unlock()
	switch s := r.struck[xid]; {
	case l.deaf:
		return false
	case first:
		return l.handshake.Decode(slices.Clone(frame)) == nil
	case xid == wire.XidEvent:
		l.events++
	case s == nil:
	case s.fate == LoseReply:
		close(s.met)
		return false
	case s.fate == HoldReply:
		delete(r.struck, xid)
		mended := make(chan struct{})
		l.mended = mended
		close(s.met)
		l.mu.Unlock()
		<-mended
		l.mu.Lock()
	}
	return true
}

// Expire ends the session of a Link's client behind its back, by taking the
// session over and closing it.
func (r *Rig) Expire(l *Link) {
	r.Helper()
	l.Cut()
	defer l.Mend()
	l.mu.Lock()
	request := wire.ConnectRequest{Handshake: l.handshake}
	l.mu.Unlock()
	r.Until("the session has ended", func() bool {
		socket, err := DialDirect(r.Ctx, r.Leader().Addr)
		r.OK(err)
		defer socket.Close()
		frames := jute.NewFrameReader(socket, 1<<20)
		exchange := func(out []byte) []byte {
			_, _ = socket.Write(out) // A failure shows as a missing reply.
			in, _ := frames.Next()
			return in
		}
		var reply wire.Handshake
		if reply.Decode(exchange(request.Append(nil))) != nil {
			return false
		}
		exchange((&wire.Request{Xid: 1, Op: wire.Op{Opcode: wire.OpCloseSession}}).Append(nil))
		return reply.Session == 0
	})
}
