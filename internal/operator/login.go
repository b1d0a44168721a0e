package operator

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/sasl/digestmd5"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

var errNotSuperuser = errors.New("the client has neither the superuser's credentials nor the cluster secret")

// A Gate is a member's side of the proof of authority, on one connection.
type Gate interface {
	// SecretTLS returns what TLS makes of the member's secret.
	SecretTLS() (*tls.Config, error)
	// Authenticate takes an auth or a sasl request of ZooKeeper's protocol.
	Authenticate(opcode wire.Opcode, frame []byte) (token []byte, ok bool)
	// Superuser reports whether that is who the client has shown itself to be.
	Superuser() bool
}

// A Login is the superuser's. With no User, it is the Target's client certificate.
type Login struct {
	User, Password string
	// SASL proves the password by DIGEST-MD5, instead of sending it.
	SASL bool
}

// A step is one message in the proof of authority: its kind, and a body of up
// to 64 KiB. It is read exactly, since the exchange may follow at once.
type step struct {
	kind byte
	body []byte
}

const (
	// stepSecret is followed by the TLS handshake, and has no answer.
	stepSecret byte = iota + 1
	// stepAuthenticate holds a request for the Gate.
	stepAuthenticate
	// stepEnter ends a login.
	stepEnter
	// These are the answers. The first may hold a token.
	stepAccepted
	stepRefused
)

func (s step) send(w io.Writer) error {
	if len(s.body) > math.MaxUint16 {
		return errors.New("the credentials are too long")
	}
	_, err := w.Write(append(binary.BigEndian.AppendUint16([]byte{s.kind}, uint16(len(s.body))), s.body...))
	return err
}

func receiveStep(r io.Reader) (step, error) {
	var header [3]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return step{}, err
	}
	s := step{header[0], make([]byte, binary.BigEndian.Uint16(header[1:]))}
	_, err := io.ReadFull(r, s.body)
	return s, err
}

func acceptLogin(conn io.ReadWriter, gate Gate, next step) (err error) {
	for next.kind == stepAuthenticate {
		var request wire.Request
		if request.DecodeHeader(next.body) != nil || request.Opcode != wire.OpAuth && request.Opcode != wire.OpSASL {
			break
		}
		token, ok := gate.Authenticate(request.Opcode, next.body)
		if !ok {
			break
		}
		if err := (step{stepAccepted, token}).send(conn); err != nil {
			return err
		}
		if next, err = receiveStep(conn); err != nil {
			return err
		}
	}
	if next.kind != stepEnter || !gate.Superuser() {
		return errors.Join(errNotSuperuser, step{kind: stepRefused}.send(conn))
	}
	return step{kind: stepAccepted}.send(conn)
}

func (l *Login) prove(conn io.ReadWriter) (err error) {
	switch {
	case l.SASL:
		exchange := digestmd5.NewClient(l.User, l.Password)
		for token, done := []byte{}, false; !done && err == nil; {
			if token, err = authenticate(conn, wire.Request{Op: wire.Op{Opcode: wire.OpSASL, Data: token}}); err == nil {
				token, done, err = exchange.Step(token)
			}
		}
	case l.User != "":
		_, err = authenticate(conn, wire.Request{
			Op: wire.Op{Opcode: wire.OpAuth, Data: []byte(l.User + ":" + l.Password)}, Scheme: znode.SchemeDigest,
		})
	}
	if err == nil {
		_, err = step{kind: stepEnter}.call(conn)
	}
	return err
}

func authenticate(conn io.ReadWriter, request wire.Request) (token []byte, err error) {
	return step{stepAuthenticate, request.Append(nil)[jute.PrefixBytes:]}.call(conn)
}

func (s step) call(conn io.ReadWriter) (token []byte, err error) {
	if err := s.send(conn); err != nil {
		return nil, err
	}
	answer, err := receiveStep(conn)
	if err == nil && answer.kind != stepAccepted {
		err = errNotSuperuser
	}
	return answer.body, err
}
