package recipes

import (
	"context"
	"iter"

	"github.com/coordd/coordd/client"
)

// A Group is a set of live members, each with some data. For service discovery,
// each instance joins with its address, and its users observe the group.
type Group struct {
	client *client.Client
	path   string
}

// NewGroup returns the group whose members are the children of path.
func NewGroup(c *client.Client, path string) *Group { return &Group{c, path} }

// A Member is what others see of a Membership.
type Member struct {
	Path string
	Data []byte
}

// A Membership lasts until Leave, or the end of its session.
type Membership struct{ ticket *ticket }

// Join adds a member.
func (g *Group) Join(ctx context.Context, data []byte) (*Membership, error) {
	t, err := takeTicket(ctx, g.client, g.path, "member-", data)
	if err != nil {
		return nil, failed("join", g.path, err)
	}
	return &Membership{t}, nil
}

// Path returns the path of the member's node.
func (m *Membership) Path() string { return m.ticket.path }

// Context ends once the member is no longer in the group. Unlike a Grant's, it
// gives no warning, and so outlasts any outage that the session does.
func (m *Membership) Context() context.Context { return m.ticket.standing }

// Publish replaces the member's data.
func (m *Membership) Publish(ctx context.Context, data []byte) error {
	return m.ticket.publish(ctx, data)
}

// Leave removes the member. If ctx ends first, that goes on in the background.
func (m *Membership) Leave(ctx context.Context) error {
	return failed("leave", m.Path(), ignore(m.ticket.awaitRemoval(ctx), client.ErrNoNode))
}

// Members returns the members, oldest first.
func (g *Group) Members(ctx context.Context) ([]Member, error) {
	nodes, err := readLine(ctx, g.client, g.path, client.Linearizable)
	members := make([]Member, len(nodes))
	for i, node := range nodes {
		members[i] = Member{node.Path, node.Data}
	}
	return members, err
}

// Observe yields the members, and again whenever they or their data change. A slow
// observer skips to the latest. It ends with an error when ctx or the session does.
func (g *Group) Observe(ctx context.Context) iter.Seq2[[]Member, error] {
	return func(yield func([]Member, error) bool) {
		changed := true
		cache := NewCache(g.path, func(change Change) { changed = changed || change.Path != g.path })
		err := cache.follow(ctx, g.client, func() bool {
			if !changed {
				return true
			}
			changed = false
			members := []Member{}
			for _, p := range lineUp(cache.Children(g.path)) {
				node, _ := cache.Get(client.Join(g.path, p.name))
				members = append(members, Member{node.Path, node.Data})
			}
			return yield(members, nil)
		})
		if err != nil {
			yield(nil, err)
		}
	}
}
