package client

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/coordd/coordd/internal/sasl/digestmd5"
	"github.com/coordd/coordd/internal/wire"
)

// features are what a server offers beyond ZooKeeper.
type features struct{ pingLease, listPage, resumeWatches bool }

func (c *Client) offers() features {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.conn.offers
}

// greet starts or resumes the session, authenticates, and asks what the server offers.
func (cn *conn) greet() error {
	c := cn.client
	if err := cn.handshake(); err != nil {
		return err
	}
	if c.sasl != nil {
		if err := cn.proveSASL(digestmd5.NewClient(c.sasl.name, c.sasl.password)); err != nil {
			return err
		}
	}
	var requests []*wire.Request
	for _, credential := range c.credentials {
		requests = append(requests, credential.request())
	}
	// The watch asks coordd for a farewell. ZooKeeper sets none, since there is no such node.
	reply, err := cn.converse(append(requests, &wire.Request{Op: wire.Op{Opcode: wire.OpGetData, Path: wire.FeaturesPath, Watch: true}})...)
	offered := strings.Fields(string(reply.Data))
	cn.offers = features{
		pingLease:     slices.Contains(offered, wire.FeaturePingLease),
		listPage:      slices.Contains(offered, wire.FeatureListPage),
		resumeWatches: slices.Contains(offered, wire.FeatureResumeWatches),
	}
	return err
}

func (cn *conn) handshake() error {
	c := cn.client
	request := wire.ConnectRequest{LastZxidSeen: c.lastZxid, Handshake: wire.Handshake{
		TimeoutMillis: int32(c.sessionTimeout.Milliseconds()), Session: c.id, Password: c.password, HasReadOnly: true,
	}}
	if c.id == 0 {
		request.Password = make([]byte, wire.PasswordBytes)
	}
	cn.opened = time.Now()
	if _, err := cn.socket.Write(request.Append(nil)); err != nil {
		return err
	}
	frame, err := cn.frames.Next()
	if errors.Is(err, io.EOF) {
		return errors.New("the server hung up; it may have no quorum, be behind this session, or expect TLS")
	} else if err != nil {
		return err
	}
	var reply wire.Handshake
	switch err := reply.Decode(frame); {
	case err != nil:
		return fmt.Errorf("not a ZooKeeper handshake: %w", err)
	case reply.TimeoutMillis > 0 && (c.id == 0 || reply.Session == c.id):
		cn.session, cn.password = reply.Session, bytes.Clone(reply.Password)
		cn.timeout = time.Duration(reply.TimeoutMillis) * time.Millisecond
		return nil
	case c.id == 0:
		return errors.New("the server refused a new session")
	default:
		return ErrSessionExpired
	}
}

func (cn *conn) proveSASL(exchange *digestmd5.Client) error {
	for token, done := []byte{}, false; !done; {
		reply, err := cn.converse(&wire.Request{Op: wire.Op{Opcode: wire.OpSASL, Data: token}})
		if err != nil {
			return err
		}
		if token, done, err = exchange.Step(reply.Data); err != nil {
			return fmt.Errorf("%w: %w", ErrAuthFailed, err)
		}
	}
	return nil
}

func (c credential) request() *wire.Request {
	return &wire.Request{Op: wire.Op{Opcode: wire.OpAuth, Data: c.secret}, Scheme: c.scheme}
}

// converse is one round trip before the connection is served. It returns the last
// reply, whose Data is valid until the next.
func (cn *conn) converse(requests ...*wire.Request) (reply wire.Reply, err error) {
	var frames []byte
	for _, request := range requests {
		request.Xid = cn.xidFor(request.Opcode)
		frames = request.Append(frames)
	}
	if _, err := cn.socket.Write(frames); err != nil {
		return reply, err
	}
	for _, request := range requests {
		frame, err := cn.frames.Next()
		if err == nil {
			err = reply.Decode(frame, request.Opcode)
		}
		if err = cmp.Or(err, connectionFault(&reply)); err != nil {
			return wire.Reply{}, err
		}
	}
	return reply, nil
}
