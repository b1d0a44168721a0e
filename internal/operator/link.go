// Package operator is the protocol by which coordd's own commands ask a member
// for what ZooKeeper's protocol has no request for.
//
// A connection to the client port starts with a word of four letters. The member
// answers with a greeting. Then the client shows its authority, in one of two
// ways. It logs in as the superuser, and the exchange follows on the connection
// as it is. Or both sides prove the operator's secret without sending it, in a
// TLS handshake, and the exchange is inside that.
package operator

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"github.com/coordd/coordd/internal/consensus"
)

const (
	greeting = "coordd operator\n"
	// patience bounds each read and write.
	patience = 30 * time.Second
	// greetingPatience is shorter, so that a member that hangs is soon passed over.
	greetingPatience = 5 * time.Second
)

var errStranger = errors.New("it does not answer as coordd's client port does, or it wants TLS or a client certificate")

// TLS returns the configuration that proves a secret. It is slow, on purpose.
func TLS(secret string) (*tls.Config, error) { return consensus.TLSFor("operator", secret) }

// Accept answers a word. If the client has the secret or is the superuser, it
// returns the stream for the exchange.
func Accept(conn net.Conn, gate Gate) (net.Conn, error) {
	if _, err := io.WriteString(patientConn{conn}, greeting); err != nil {
		return nil, err
	}
	// Until it has proved itself, the client gets one deadline for everything.
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	first, err := receiveStep(conn)
	if err != nil {
		return nil, err
	}
	if first.kind != stepSecret {
		return patientConn{conn}, acceptLogin(conn, gate, first)
	}
	config, err := gate.SecretTLS()
	if err != nil {
		return nil, err
	}
	stream := tls.Server(conn, config)
	return patientConn{stream}, stream.Handshake()
}

// A Target is a running ensemble.
type Target struct {
	// Addresses are client ports, to be tried in turn.
	Addresses []string
	Secret    string
	// Superuser, if set, takes the place of Secret.
	Superuser *Login
	// TLS is for a client port that demands it of every connection.
	TLS *tls.Config
}

// Call sends a word to one member, shows its authority, and runs the exchange.
func (t Target) Call(ctx context.Context, address, word string, exchange func(io.ReadWriter) error) error {
	if t.Superuser != nil {
		return t.connect(ctx, address, word, func(conn net.Conn) error {
			if err := t.Superuser.prove(conn); err != nil {
				return err
			}
			return exchange(conn)
		})
	}
	config, err := TLS(t.Secret)
	if err != nil {
		return err
	}
	return t.connect(ctx, address, word, func(conn net.Conn) error {
		if err := (step{kind: stepSecret}).send(conn); err != nil {
			return err
		}
		stream := tls.Client(conn, config)
		if err := stream.Handshake(); err != nil {
			return err
		}
		return exchange(stream)
	})
}

func (t Target) connect(ctx context.Context, address, word string, exchange func(net.Conn) error) error {
	dialer := &net.Dialer{Timeout: greetingPatience}
	dial := dialer.DialContext
	if t.TLS != nil {
		dial = (&tls.Dialer{NetDialer: dialer, Config: t.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()

	if err := socket.SetDeadline(time.Now().Add(greetingPatience)); err != nil {
		return err
	}
	if _, err := io.WriteString(socket, word); err != nil {
		return err
	}
	answer := make([]byte, len(greeting))
	if _, err := io.ReadFull(socket, answer); err != nil || string(answer) != greeting {
		return errors.Join(errStranger, err)
	}
	return exchange(patientConn{socket})
}

// A patientConn waits any length of time, as long as there is progress.
type patientConn struct{ net.Conn }

func (c patientConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c patientConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
