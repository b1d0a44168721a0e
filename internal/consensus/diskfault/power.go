package diskfault

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
)

// sectorBytes is what a disk writes whole or not at all.
const sectorBytes = 512

// LosePower leaves the files as a power cut might have. Of each file's unsynced
// writes only some sectors of the last survive, and of each directory's unsynced
// changes only some of the first. The process must have ended.
func (d Disk) LosePower(seed uint64) error {
	notes, err := d.notes()
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(seed, 0))
	for len(notes) > 0 {
		owner := notes[0].Owner
		own := slices.DeleteFunc(slices.Clone(notes), func(n *note) bool { return n.Owner != owner })
		notes = slices.DeleteFunc(notes, func(n *note) bool { return n.Owner == owner })
		if own[0].Path == "" {
			err = errors.Join(err, undoWrites(own, random))
		} else {
			err = errors.Join(err, undoEntries(own[random.IntN(len(own)+1):]))
		}
	}
	return errors.Join(err, d.Forget())
}

func undoWrites(notes []*note, random *rand.Rand) (err error) {
	last := notes[len(notes)-1]
	file, err := os.OpenFile(last.link(), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	written, err := io.ReadAll(io.NewSectionReader(file, last.Offset, last.Length))
	for _, n := range slices.Backward(notes) {
		_, writeErr := file.WriteAt(n.Old, n.Offset)
		err = errors.Join(err, writeErr, file.Truncate(n.Size))
	}

	// The sectors went out either in order or in none.
	inOrder, cut := random.IntN(2) == 0, last.Offset+random.Int64N(last.Length+1)
	for at := last.Offset; len(written) > 0 && err == nil; {
		size := min(sectorBytes-at%sectorBytes, int64(len(written)))
		if inOrder && at+size <= cut || !inOrder && random.IntN(2) == 0 {
			_, err = file.WriteAt(written[:size], at)
		}
		at, written = at+size, written[size:]
	}
	return err
}

func undoEntries(notes []*note) (err error) {
	for _, n := range slices.Backward(notes) {
		if _, missing := os.Stat(n.From); n.From != "" && missing != nil {
			err = errors.Join(err, ignoreMissing(os.Rename(n.Path, n.From)))
		}
		err = errors.Join(err, os.RemoveAll(n.Path), ignoreMissing(os.Link(n.link(), n.Path)))
	}
	return err
}
