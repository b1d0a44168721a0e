package recipes

import (
	"context"
	"errors"
	"iter"

	"github.com/coordd/coordd/client"
)

// An Election has one leader at a time: the earliest candidate. It shares a path
// with Curator's LeaderLatch.
type Election struct {
	client *client.Client
	path   string
}

// NewElection returns the election whose candidates are the children of path.
func NewElection(c *client.Client, path string) *Election { return &Election{c, path} }

// Campaign waits to lead, or for ctx to end. The value is what others see of the
// leader, such as its address.
func (e *Election) Campaign(ctx context.Context, value []byte) (*Leadership, error) {
	g, err := request{client: e.client, dir: e.path, kind: kindLeader, data: value}.acquire(ctx, "campaign in")
	if err != nil {
		return nil, err
	}
	return &Leadership{g}, nil
}

// A Leadership is the grant of an Election.
type Leadership struct{ *Grant }

// Publish replaces the leader's value.
func (l *Leadership) Publish(ctx context.Context, value []byte) error {
	return repeat(func() error {
		var tx client.Txn
		l.Guard(&tx)
		tx.Set(l.Path(), value, client.AnyVersion)
		return l.ticket.client.Commit(ctx, &tx)
	})
}

// Resign is Release.
func (l *Leadership) Resign(ctx context.Context) error { return l.Release(ctx) }

// A Leader is what others see of a Leadership. The zero value is no leader.
type Leader struct {
	Value []byte
	Token Token
}

// ErrNoLeader means that an election has no candidates.
var ErrNoLeader = errors.New("there is no leader")

// Leader returns who leads now.
func (e *Election) Leader(ctx context.Context) (Leader, error) {
	for {
		names, err := e.client.Children(ctx, e.path, client.Linearizable)
		if err := ignore(err, client.ErrNoNode); err != nil {
			return Leader{}, err
		}
		line := lineUp(names)
		if len(line) == 0 {
			return Leader{}, failed("find the leader of", e.path, ErrNoLeader)
		}
		if node, err := e.client.Get(ctx, client.Join(e.path, line[0].name)); !errors.Is(err, client.ErrNoNode) {
			return Leader{node.Data, Token(node.Czxid)}, err
		}
	}
}

// Observe yields the leader, and again whenever that or its value changes. A slow
// observer skips to the latest. It ends with an error when ctx or the session does.
func (e *Election) Observe(ctx context.Context) iter.Seq2[Leader, error] {
	return func(yield func(Leader, error) bool) {
		for seen, more := client.Zxid(-1), true; more; {
			watching, unwatch := context.WithCancel(ctx)
			node, changed, err := e.watchLeader(watching)
			if err == nil && node.Mzxid != seen {
				seen, more = node.Mzxid, yield(Leader{node.Data, Token(node.Czxid)}, nil)
			}
			if err == nil && more {
				err = (<-changed).Err
			}
			if unwatch(); err != nil && !errors.Is(err, errMoved) {
				yield(Leader{}, err)
				return
			}
		}
	}
}

// watchLeader returns the leader's node, or none, and a watch for that to change.
func (e *Election) watchLeader(ctx context.Context) (node client.Node, changed <-chan client.Event, err error) {
	names, err := e.client.Children(ctx, e.path)
	switch line := lineUp(names); {
	case len(line) > 0:
		return request{client: e.client, dir: e.path}.watch(ctx, line[0])
	case err == nil:
		if names, changed, err = e.client.ChildrenWatch(ctx, e.path); len(lineUp(names)) > 0 || errors.Is(err, client.ErrNoNode) {
			err = errMoved
		}
	case errors.Is(err, client.ErrNoNode):
		var dir *client.Stat
		if dir, changed, err = e.client.ExistsWatch(ctx, e.path); dir != nil {
			err = errMoved
		}
	}
	return node, changed, err
}
