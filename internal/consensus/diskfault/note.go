package diskfault

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/coordd/coordd/internal/consensus/volume"
)

// A note says how to undo one change. It is stored before the change is made,
// so the change may never have happened.
type note struct {
	// Owner is the inode of the file or directory whose sync settles the change.
	Owner uint64

	// A change to a directory makes Path appear, by a rename if From is set, or disappear.
	Path, From string

	// A change to a file, when it had Size bytes, put Length bytes in place of Old.
	Size, Offset, Length int64
	Old                  []byte

	file string // where the note is stored
}

// link is a hard link to the file that was written to, or that Path used to name.
func (n *note) link() string { return n.file + ".link" }

func (n *note) store(linkTo string) error {
	encoded, err := json.Marshal(n)
	if err != nil {
		return err
	}
	if err := ignoreMissing(os.Link(linkTo, n.link())); err != nil {
		return err
	}
	return os.WriteFile(n.file, encoded, volume.FileMode)
}

func (n *note) remove() error {
	return errors.Join(os.Remove(n.file), ignoreMissing(os.Remove(n.link())))
}

// notes returns the stored notes, oldest first.
func (d Disk) notes() ([]*note, error) {
	files, err := filepath.Glob(filepath.Join(d.notesDir(), "*.json"))
	if err != nil {
		return nil, err
	}
	var notes []*note
	for _, file := range files {
		encoded, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		// A kill can cut a note short, and then its change was not made.
		if n := (&note{file: file}); json.Unmarshal(encoded, n) == nil {
			notes = append(notes, n)
		}
	}
	return notes, nil
}
