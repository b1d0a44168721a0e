package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/coordd/coordd/internal/admin"
)

const (
	// StatusWord asks for a Reply without proving the secret. It follows the greeting at once.
	StatusWord = "ensm"
	// MembersWord is followed by one Request and one Reply, in JSON.
	MembersWord = "memb"

	maxMessageBytes = 1 << 20
)

var (
	// ErrSecretNeeded reports a member that tells its status only to an operator.
	ErrSecretNeeded = errors.New("the member tells its status only to the superuser and those who have the secret")
	// ErrOutcomeUnknown reports a change that was asked for, and may still go ahead.
	ErrOutcomeUnknown = errors.New("the change may still go ahead; see `coordd member list`, or ask again")
)

// A Change adds, alters or removes one member.
type Change struct {
	ID       int64
	Address  string
	Observer bool
	Remove   bool
}

// A Request without a Change asks only for the status.
type Request struct{ Change *Change }

// A Reply has the Ensemble as it is after the Request, unless there is a Failure.
type Reply struct {
	Ensemble admin.Ensemble
	Failure  string
	// Refused says of a Failure that nothing has changed.
	Refused bool
}

// ServeStatus answers StatusWord.
func ServeStatus(conn net.Conn, answer func() Reply) error {
	if _, err := io.WriteString(patientConn{conn}, greeting); err != nil {
		return err
	}
	return json.NewEncoder(patientConn{conn}).Encode(answer())
}

// ServeMembers answers the Request on a stream from Accept. It waits for answer
// even if the client leaves.
func ServeMembers(stream io.ReadWriter, answer func(Request) Reply) error {
	var request Request
	if err := receive(stream, &request); err != nil {
		return err
	}
	answered := make(chan Reply)
	go func() { answered <- answer(request) }()
	for {
		select {
		case reply := <-answered:
			return json.NewEncoder(stream).Encode(reply)
		case <-time.After(patience / 3):
			// White space keeps the client waiting. A failure shows again with the reply.
			_, _ = io.WriteString(stream, "\n")
		}
	}
}

func receive[Message Request | Reply](r io.Reader, message *Message) error {
	return json.NewDecoder(io.LimitReader(r, maxMessageBytes)).Decode(message)
}

// Status returns the view of the first member that sees a quorum, or else of the
// first that answers. It shows its authority only if it has any.
func (t Target) Status(ctx context.Context) (first admin.Ensemble, failures error) {
	for _, address := range t.Addresses {
		reply, err := t.statusAt(ctx, address)
		switch {
		case ctx.Err() != nil:
			return first, ctx.Err()
		case err != nil:
			failures = errors.Join(failures, fmt.Errorf("ask %s: %w", address, err))
		case reply.Ensemble.Quorum:
			return reply.Ensemble, nil
		case first.Members == nil:
			first = reply.Ensemble
		}
	}
	if first.Members != nil {
		return first, nil
	}
	return first, failures
}

func (t Target) statusAt(ctx context.Context, address string) (reply Reply, err error) {
	if t.Secret != "" || t.Superuser != nil {
		err = t.Call(ctx, address, MembersWord, func(stream io.ReadWriter) error { return ask(stream, Request{}, &reply) })
		return reply, err
	}
	err = t.connect(ctx, address, StatusWord, func(conn net.Conn) error { return receive(conn, &reply) })
	if reply.Refused {
		err = ErrSecretNeeded
	}
	return reply, err
}

func ask(stream io.ReadWriter, request Request, reply *Reply) error {
	if err := json.NewEncoder(stream).Encode(request); err != nil {
		return err
	}
	return receive(stream, reply)
}

// Change asks the first member that accepts its authority, and returns once the
// change is complete.
func (t Target) Change(ctx context.Context, change Change) (_ admin.Ensemble, failures error) {
	for _, address := range t.Addresses {
		var reply Reply
		asked := false
		err := t.Call(ctx, address, MembersWord, func(stream io.ReadWriter) error {
			asked = true
			return ask(stream, Request{&change}, &reply)
		})
		if err != nil && ctx.Err() != nil {
			err = ctx.Err()
		}
		switch {
		case asked && err != nil:
			return reply.Ensemble, fmt.Errorf("ask %s: %w; %w", address, err, ErrOutcomeUnknown)
		case reply.Refused:
			return reply.Ensemble, errors.New(reply.Failure)
		case reply.Failure != "":
			return reply.Ensemble, fmt.Errorf("%s; %w", reply.Failure, ErrOutcomeUnknown)
		case asked || ctx.Err() != nil:
			return reply.Ensemble, err
		}
		failures = errors.Join(failures, fmt.Errorf("ask %s: %w", address, err))
	}
	return admin.Ensemble{}, failures
}
