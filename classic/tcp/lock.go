package tcp

import (
	"context"
	"errors"

	"github.com/coordd/coordd/classic"
)

// A Lock is held by at most one goroutine in a whole group of peers. It has no
// lease and no fencing token: a holder that crashes keeps it for ever.
type Lock[M classic.Message] struct {
	node  *Node[M]
	mutex *withdrawable[M]
	// turn lets this process's goroutines ask one at a time.
	turn chan struct{}
}

// NewLock joins a group that locks with the given algorithm, such as ricart.New.
// A peer must stay open for as long as any of the others needs the lock.
func NewLock[M classic.Message, P classic.Mutex[M]](config Config, algorithm func(classic.Place) P) (*Lock[M], error) {
	if err := config.listen(); err != nil {
		return nil, err
	}
	if config.AllowRestarts {
		config.Listener.Close()
		return nil, errors.New("a lock cannot have AllowRestarts: a peer that forgets could let in a second holder")
	}
	mutex := &withdrawable[M]{mutex: algorithm(config.Place())}
	return &Lock[M]{node: start(config, mutex, nil), mutex: mutex, turn: make(chan struct{}, 1)}, nil
}

// Lock waits until the caller holds the lock. After an error it does not, and
// a request that is granted too late is released at once.
func (l *Lock[M]) Lock(ctx context.Context) error {
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	case <-l.node.Done():
		return l.node.Err()
	}
	granted := make(chan struct{})
	err := l.node.Do(ctx, func(out *classic.Output[M]) { l.mutex.ask(granted, out) })
	if err == nil {
		select {
		case <-granted:
			return nil
		case <-ctx.Done():
			err = errors.Join(ctx.Err(), l.node.Do(context.Background(), l.mutex.withdraw))
		case <-l.node.Done():
			err = l.node.Err()
		}
	}
	<-l.turn
	return err
}

// Unlock releases the lock, or returns an error if this peer does not hold it.
func (l *Lock[M]) Unlock() error {
	held := false
	if len(l.turn) > 0 {
		err := l.node.Do(context.Background(), func(out *classic.Output[M]) {
			if held = l.mutex.held; held {
				l.mutex.withdraw(out)
			}
		})
		if err != nil {
			return err
		}
	}
	if !held {
		return errors.New("unlock of a lock that is not held")
	}
	<-l.turn
	return nil
}

// Close leaves the group, as [Node.Close] does. It does not unlock, since the
// holder may still be at work.
func (l *Lock[M]) Close() error { return l.node.Close() }

// A withdrawable lets its user give up on a mutex. The algorithms cannot take
// a request back, so it stands until it is granted or somebody else wants it.
type withdrawable[M classic.Message] struct {
	mutex           classic.Mutex[M]
	requested, held bool
	// granted is to be closed on entry. It is nil if nobody is waiting.
	granted chan struct{}
}

func (w *withdrawable[M]) Start(out *classic.Output[M]) { w.mutex.Start(out) }

func (w *withdrawable[M]) Receive(from classic.ID, message M, out *classic.Output[M]) {
	w.mutex.Receive(from, message, out)
	w.noteEntry(out)
}

func (w *withdrawable[M]) Timeout(timer classic.Timer, out *classic.Output[M]) {
	w.mutex.Timeout(timer, out)
	w.noteEntry(out)
}

func (w *withdrawable[M]) ask(granted chan struct{}, out *classic.Output[M]) {
	if w.granted = granted; !w.requested {
		w.requested = true
		w.mutex.Acquire(out)
		w.noteEntry(out)
	}
}

func (w *withdrawable[M]) withdraw(out *classic.Output[M]) {
	if w.granted = nil; w.held {
		w.requested, w.held = false, false
		w.mutex.Release(out)
	}
}

func (w *withdrawable[M]) noteEntry(out *classic.Output[M]) {
	if !out.Entered() {
		return
	}
	if w.held = true; w.granted == nil {
		w.withdraw(out)
	} else {
		close(w.granted)
	}
}
