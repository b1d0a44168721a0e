package consensus

import (
	"os"
	"path/filepath"
	"time"
)

// Observers returns those that Followers counts as such.
func (n *Node) Observers() (observers []Member) {
	for _, s := range n.seats().where(func(s seat) bool { return !s.voting && n.answersLately(s) }) {
		observers = append(observers, n.locate(numberOf(s.id)))
	}
	return observers
}

// SnapshotTime returns when the newest snapshot was written, or the zero time.
func (n *Node) SnapshotTime() time.Time {
	if snapshots, _ := n.disk.snapshots.List(); len(snapshots) > 0 {
		if file, err := os.Stat(filepath.Join(n.disk.snapshots.dir, snapshots[0].ID)); err == nil {
			return file.ModTime()
		}
	}
	return time.Time{}
}
