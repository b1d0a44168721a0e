// Package rig runs scenarios for the client and the recipes against three real
// servers, coordd or ZooKeeper, through links that fail on cue.
package rig

import (
	"context"
	"errors"
	"path"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/znode"
)

// ShortTimeout is for sessions that a scenario lets run out.
const ShortTimeout = 2 * time.Second

// SuperPassword is that of the digest user "super".
const SuperPassword = "rigged"

// Config allows ShortTimeout, and leaves ZooKeeper its usual ten seconds to
// notice that it has lost its quorum.
func Config() ensemble.Option {
	return ensemble.Config("tickTime=500", "initLimit=40", "syncLimit=20",
		"minSessionTimeout=1000", "maxSessionTimeout=60000", "extendedTypesEnabled=true",
		"reconfigEnabled=true", "DigestAuthenticationProvider.superDigest="+znode.Digest("super:"+SuperPassword).ID)
}

// A Rig is one scenario's view of the ensemble.
type Rig struct {
	*testing.T
	*ensemble.Ensemble
	// Ctx ends with the scenario, or when that has taken far too long.
	Ctx context.Context
	// Root exists, and is the chroot of the scenario's clients.
	Root string
}

// Run runs scenarios that leave the servers alone, side by side.
func Run(t *testing.T, e *ensemble.Ensemble, scenarios ...func(*Rig)) {
	t.Run("steady", func(t *testing.T) {
		for _, scenario := range scenarios {
			t.Run(nameOf(scenario), func(t *testing.T) {
				t.Parallel()
				scenario(New(t, e))
			})
		}
	})
}

// RunAlone runs scenarios that stop servers, each with all of them running at first.
func RunAlone(t *testing.T, e *ensemble.Ensemble, scenarios ...func(*Rig)) {
	for _, scenario := range scenarios {
		t.Run(nameOf(scenario), func(t *testing.T) {
			e.Start()
			scenario(New(t, e))
		})
	}
}

func nameOf(scenario func(*Rig)) string {
	return path.Ext(runtime.FuncForPC(reflect.ValueOf(scenario).Pointer()).Name())[1:]
}

// New prepares a scenario.
func New(t *testing.T, e *ensemble.Ensemble) *Rig {
	ctx, cancel := context.WithTimeout(t.Context(), 3*ensemble.Patience)
	t.Cleanup(cancel)
	r := &Rig{T: t, Ensemble: e, Ctx: ctx, Root: "/" + strings.ReplaceAll(t.Name(), "/", "-")}
	c, _ := r.ConnectTo(e.ConnectString())
	_, err := c.Create(ctx, r.Root, nil)
	r.OK(errors.Join(err, c.Close()))
	return r
}

// Connect starts a session under Root, which is closed with the scenario.
func (r *Rig) Connect(options ...client.Option) (*client.Client, *Link) {
	r.Helper()
	return r.ConnectTo(r.ConnectString()+r.Root, options...)
}

// Client is Connect, for a session whose link is left alone.
func (r *Rig) Client(options ...client.Option) *client.Client {
	r.Helper()
	c, _ := r.Connect(options...)
	return c
}

// ConnectTo is Connect with another connect string.
func (r *Rig) ConnectTo(connectString string, options ...client.Option) (*client.Client, *Link) {
	r.Helper()
	link := new(Link)
	defaults := []client.Option{client.WithDialer(link.Dial), client.WithSessionTimeout(30 * time.Second)}
	c, err := client.Connect(r.Ctx, connectString, append(defaults, options...)...)
	r.OK(err)
	r.Cleanup(func() {
		link.Mend()
		_ = c.Close() // A scenario may end with the servers down.
	})
	return c, link
}

// OK ends the scenario if there is an error.
func (r *Rig) OK(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// Is ends the scenario unless err matches every target.
func (r *Rig) Is(err error, targets ...error) {
	r.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			r.Fatalf("got error %v, want %v", err, target)
		}
	}
}

// Equal ends the scenario unless got is deeply equal to want.
func Equal[T any](r *Rig, got, want T) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("got %+v, want %+v", got, want)
	}
}

// Must returns a function that ends the scenario on the error, or else returns
// the value: Must(c.Get(ctx, path))(r).
func Must[T any](value T, err error) func(*Rig) T {
	return func(r *Rig) T {
		r.Helper()
		r.OK(err)
		return value
	}
}

// Err keeps only the error of a call.
func Err[T any](_ T, err error) error { return err }

// Receive waits for a value, or for the channel to be closed.
func Receive[T any](r *Rig, values <-chan T) (value T) {
	r.Helper()
	select {
	case value = <-values:
	case <-r.Ctx.Done():
		r.Fatal("gave up waiting on a channel")
	}
	return value
}

// Until waits for a condition. The text completes "waiting until ...".
func (r *Rig) Until(what string, cond func() bool) {
	r.Helper()
	ensemble.Eventually(r.T, what, cond)
}
