package consensus

import (
	"math"
	"runtime"
	"sync"

	"github.com/hashicorp/raft"
)

// A leader sends its entries while it syncs them, so that a write waits for one
// fsync instead of two in a row. Raft counts the leader's copy as soon as
// StoreLogs returns, and four rules make that safe:
//
//  1. Only a leader's own commands are written late, and only while another
//     member votes. Any other change to the log waits for them first.
//  2. Raft learns that a follower has an entry only once it is synced here too.
//     Every majority includes a follower, so nothing commits early.
//  3. The term and the vote change only when nothing is waiting. Otherwise an
//     ex-leader could acknowledge unsynced entries to its successor.
//  4. A late write that fails stops the member, like any other.

// backlogBytes is how far Raft may run ahead of the disk.
const backlogBytes = 4 << 20

// A backlog is the entries that Raft believes stored, and that are not synced yet.
type backlog struct {
	write func([]*raft.Log) error

	mu      sync.Mutex
	shorter sync.Cond
	entries []*raft.Log // A goroutine is writing them whenever there are any.
	size    int
	err     error
}

func newBacklog(write func([]*raft.Log) error) *backlog {
	b := &backlog{write: write}
	b.shorter.L = &b.mu
	return b
}

func weight(entries []*raft.Log) (size int) {
	for _, entry := range entries {
		size += len(entry.Data) + entryOverhead
	}
	return size
}

// add waits only for room.
func (b *backlog) add(entries []*raft.Log) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.size >= backlogBytes && b.err == nil {
		b.shorter.Wait()
	}
	if b.err != nil {
		return b.err
	}
	if len(b.entries) == 0 {
		go b.flush()
	}
	b.entries, b.size = append(b.entries, entries...), b.size+weight(entries)
	return nil
}

func (b *backlog) flush() {
	// The write holds up this thread, so those who are about to send go first.
	runtime.Gosched()
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.entries) > 0 && b.err == nil {
		writing := b.entries
		b.mu.Unlock()
		err := b.write(writing)
		b.mu.Lock()
		if b.err = err; err == nil {
			b.entries, b.size = append([]*raft.Log(nil), b.entries[len(writing):]...), b.size-weight(writing)
		}
		b.shorter.Broadcast()
	}
}

// await returns once no entry up to index is waiting, or a write has failed.
func (b *backlog) await(index uint64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.entries) > 0 && b.entries[0].Index <= index && b.err == nil {
		b.shorter.Wait()
	}
	return b.err
}

func (b *backlog) drain() error { return b.await(math.MaxUint64) }

func (b *backlog) len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.entries)
}

// sharesTheVote reports whether no entry can commit without another member.
func (n *Node) sharesTheVote() bool {
	self := n.identity().ID
	for _, server := range n.raft.Load().GetConfiguration().Configuration().Servers {
		if server.Suffrage == raft.Voter && server.ID != self {
			return true
		}
	}
	return false
}
