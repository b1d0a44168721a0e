package recipes

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/coordd/coordd/client"
)

// What stands before the number in a node's name. Curator has the same.
const (
	kindLock   = "lock-"
	kindRead   = "__READ__"
	kindWrite  = "__WRIT__"
	kindLeader = "latch-"

	kindKazooRead = "__rlock__"
	// A semaphore's nodes have its size too, as in "permit-of-3-".
	kindPermit = "permit-of-"

	numberDigits = 10
)

// A place is one node in the line of those who hold or wait. Every numbered node
// counts, whoever made it, and excludes all others unless its name says otherwise.
type place struct {
	name   string
	number int64
	reader bool
	// permits is the size of the semaphore, or zero.
	permits int
}

// lineUp returns the numbered nodes among names, oldest first.
func lineUp(names []string) []place {
	line := make([]place, 0, len(names))
	for _, name := range names {
		split := max(0, len(name)-numberDigits)
		number, err := strconv.ParseUint(name[split:], 10, 63)
		if err != nil || len(name) < numberDigits {
			continue
		}
		kind := name[:split]
		p := place{name: name, number: int64(number), reader: strings.HasSuffix(kind, kindRead) || strings.HasSuffix(kind, kindKazooRead)}
		if _, size, ok := strings.Cut(kind, kindPermit); ok {
			p.permits, _ = strconv.Atoi(strings.TrimSuffix(size, "-"))
		}
		line = append(line, p)
	}
	slices.SortFunc(line, func(a, b place) int { return cmp.Compare(a.number, b.number) })
	return line
}

// downgradeMark ends the data of a writer's node once the writer only reads.
func downgradeMark(path string) []byte {
	return []byte("\nreading as " + path[strings.LastIndexByte(path, '/')+1:])
}

// A request asks for a turn in the line under dir.
type request struct {
	client    *client.Client
	dir, kind string
	data      []byte
	// impatient makes it fail with ErrBusy instead of waiting.
	impatient bool
}

func (r request) acquire(ctx context.Context, op string) (*Grant, error) {
	t, err := takeTicket(ctx, r.client, r.dir, r.kind, r.data)
	if err != nil {
		return nil, failed(op, r.dir, err)
	}
	for admitted := false; !admitted; {
		if admitted, err = r.advance(ctx, t); err != nil {
			t.giveUp(ctx)
			return nil, failed(op, r.dir, err)
		}
	}
	g, err := t.grant(ctx)
	return g, failed(op, r.dir, err)
}

// advance reports that the ticket's turn has come, or waits until it may have.
// Nobody can get ahead of a ticket, so a stale list errs only towards waiting.
func (r request) advance(ctx context.Context, t *ticket) (admitted bool, err error) {
	names, err := r.client.Children(ctx, r.dir)
	if err := ignore(err, client.ErrNoNode); err != nil {
		return false, err
	}
	line := lineUp(names)
	own := slices.IndexFunc(line, func(p place) bool { return strings.HasSuffix(t.path, p.name) })
	if own < 0 {
		return false, ErrNodeDeleted
	}
	ctx, unwatch := context.WithCancel(ctx)
	defer unwatch()
	var changed <-chan client.Event
	if line[own].permits > 0 {
		changed, err = r.watchForPermit(ctx, t, names, line, own)
	} else {
		changed, err = r.watchBlocker(ctx, line, own)
	}
	switch {
	case errors.Is(err, errMoved):
		return false, nil
	case err != nil || changed == nil:
		return err == nil, err
	case r.impatient:
		return false, ErrBusy
	}
	select {
	case event := <-changed:
		return false, event.Err
	case <-t.standing.Done():
		return false, context.Cause(t.standing)
	}
}

var errMoved = errors.New("the line has moved since it was listed")

func (r request) watch(ctx context.Context, p place) (client.Node, <-chan client.Event, error) {
	node, changed, err := r.client.GetWatch(ctx, client.Join(r.dir, p.name))
	if errors.Is(err, client.ErrNoNode) {
		err = errMoved
	}
	return node, changed, err
}

// watchBlocker watches the nearest node ahead that excludes ours, so that a
// release wakes only those whom it may admit. It returns nil if there is none.
func (r request) watchBlocker(ctx context.Context, line []place, own int) (<-chan client.Event, error) {
	for _, ahead := range slices.Backward(line[:own]) {
		if ahead.reader && line[own].reader {
			continue
		}
		node, changed, err := r.watch(ctx, ahead)
		// Only a holder downgrades, so there is nobody ahead of one that has.
		if err == nil && line[own].reader && bytes.HasSuffix(node.Data, downgradeMark(node.Path)) {
			return nil, nil
		}
		return changed, err
	}
	return nil, nil
}

// watchForPermit is watchBlocker for a semaphore. Any holder's release admits the
// first waiter, so that one watches the list. The others each watch the node
// ahead, which is set when it gets its permit.
func (r request) watchForPermit(ctx context.Context, t *ticket, names []string, line []place, own int) (<-chan client.Event, error) {
	permits := line[own].permits
	for _, ahead := range line[:own] {
		if ahead.permits != permits {
			return nil, fmt.Errorf("%w: others use this path with a size of %d, not %d", client.ErrBadArguments, max(1, ahead.permits), permits)
		}
	}
	switch {
	case own < permits && own == len(line)-1:
		return nil, nil
	case own < permits:
		return nil, t.publish(ctx, r.data)
	case own > permits:
		if node, changed, err := r.watch(ctx, line[own-1]); err != nil || node.Version == 0 {
			return changed, err
		}
	}
	now, changed, err := r.client.ChildrenWatch(ctx, r.dir)
	if errors.Is(err, client.ErrNoNode) || err == nil && !slices.Equal(now, names) {
		err = errMoved
	}
	return changed, err
}
