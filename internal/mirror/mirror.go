package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/coordd/coordd/client"
)

// ErrWouldOverwrite means that the target has something that the source has not.
var ErrWouldOverwrite = errors.New("it would be changed or deleted")

// A Mirror makes a target's names, data and ACLs those of a source, leaving out
// ephemeral nodes. In pairs, the source is on the left. After a session has
// expired, the same Mirror can carry on with new clients.
type Mirror struct {
	// Overwrite allows the first copy to change and delete what the target has.
	Overwrite bool
	// Rescan is the time between full passes while following. Only they find a
	// changed ACL, which no watch reports.
	Rescan time.Duration
	// Progress, if set, is called for each node of a full pass, and Copied after it.
	Progress func()
	Copied   func(Counts)

	begun bool
}

// Counts are those of one full pass.
type Counts struct{ Nodes, Created, Changed, Deleted, Ephemerals int }

// Copy makes one full pass, starting over if a connection is lost.
func (m *Mirror) Copy(ctx context.Context, source, target Tree) error {
	const attempts = 10
	for range attempts {
		if err := m.copy(ctx, source, target); !errors.Is(err, client.ErrConnectionLost) {
			return err
		}
	}
	return fmt.Errorf("a connection was lost in each of %d passes; a node may be over the target's jute.maxbuffer", attempts)
}

func (m *Mirror) copy(ctx context.Context, source, target Tree) error {
	if !m.begun {
		if err := m.check(ctx, source, target); err != nil {
			return err
		}
		m.begun = true
	}
	w := writer{ctx: ctx, source: source, target: target}
	for p, err := range pairs(ctx, source, target) {
		if err == nil {
			err = w.reconcile(p)
		}
		if err != nil {
			return err
		}
		if m.Progress != nil {
			m.Progress()
		}
	}
	err := w.pending.await(0)
	if err == nil && m.Copied != nil {
		m.Copied(w.counts)
	}
	return err
}

// check refuses a first copy that would do harm, before anything is written.
func (m *Mirror) check(ctx context.Context, source, target Tree) error {
	if _, err := source.Client.Stat(ctx, source.Root, client.Linearizable); err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	if err := refuseOverlap(ctx, source, target); err != nil || m.Overwrite {
		return err
	}
	// Only the target is walked, since it is usually all but empty.
	var checks pipeline
	for existing, err := range target.entries(ctx) {
		if err != nil {
			return err
		}
		if n := target.name(existing.Path); !describesServers(source, target, n) {
			read := source.read(ctx, n)
			checks = append(checks, func() error {
				original, err := read()
				p := pair{n, original, existing}.withoutEphemerals()
				if err == nil && (p.left == nil || p.right == nil || !p.sameData() || !p.sameACL()) {
					err = fmt.Errorf("the target has %q, and %w", existing.Path, ErrWouldOverwrite)
				}
				return err
			})
		}
		if err := checks.await(window); err != nil {
			return err
		}
	}
	return checks.await(0)
}

// refuseOverlap stops a copy into its own source, which would never end, or
// over it. Addresses do not say whether two ensembles are one, but a node that
// both have, made at the same zxid and time, does.
func refuseOverlap(ctx context.Context, source, target Tree) error {
	whole := Tree{Root: "/"}
	from, to := whole.name(source.Root), whole.name(target.Root)
	if from == to || !from.within(to) && !to.within(from) {
		return nil
	}
	for node, err := range source.Client.Walk(ctx, source.Root, client.WalkOptions{SkipData: true}) {
		if err != nil {
			return err
		}
		if node.Czxid == 0 {
			continue // Every ensemble has it.
		}
		twin, err := target.Client.Stat(ctx, node.Path, client.Linearizable)
		if errors.Is(err, client.ErrNoNode) {
			return nil
		} else if err != nil || twin.Czxid != node.Czxid || twin.Ctime != node.Ctime {
			return err
		}
		break
	}
	return fmt.Errorf("%q and %q overlap, and may be in the same ensemble; choose a target outside the source", source.Root, target.Root)
}

// Follow copies, and then keeps copying changes until ctx or a session ends.
//
// An event only says where to look: what is copied is the node as it is by then.
// Whatever changes after that look has an event still to come, so the target
// converges, though it may skip states of the source.
func (m *Mirror) Follow(ctx context.Context, source, target Tree) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events, err := source.Client.WatchTree(ctx, source.Root)
	for err == nil || errors.Is(err, errBehind) {
		if err = m.Copy(ctx, source, target); err == nil {
			err = m.followEvents(ctx, source, target, events)
		}
	}
	return err
}

var errBehind = errors.New("a full pass is due")

func (m *Mirror) followEvents(ctx context.Context, source, target Tree, events <-chan client.Event) error {
	for rescan := time.After(m.Rescan); ; {
		var names []name
		for len(names) == 0 || len(names) < window && len(events) > 0 {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-target.Client.Done():
				return target.Client.Err()
			case <-rescan:
				return errBehind
			case event, open := <-events:
				switch n := source.name(event.Path); {
				case !open || event.Type == client.Ended:
					return errors.Join(event.Err, ctx.Err(), source.Client.Err())
				case event.Type == client.Gap:
					return errBehind
				case !describesServers(source, target, n):
					names = append(names, n)
				}
			}
		}
		if err := copyNodes(ctx, source, target, names); errors.Is(err, client.ErrConnectionLost) {
			return errBehind
		} else if err != nil {
			return err
		}
	}
}

func copyNodes(ctx context.Context, source, target Tree, names []name) error {
	slices.SortFunc(names, name.compare)
	names = slices.Compact(names)
	var lefts, rights []func() (*entry, error)
	for _, n := range names {
		lefts, rights = append(lefts, source.read(ctx, n)), append(rights, target.read(ctx, n))
	}
	w := writer{ctx: ctx, source: source, target: target}
	for i, n := range names {
		left, leftErr := lefts[i]()
		right, rightErr := rights[i]()
		if err := errors.Join(leftErr, rightErr); err != nil {
			return err
		}
		if err := w.reconcile(pair{n, left, right}); err != nil {
			return err
		}
	}
	return w.pending.await(0)
}
