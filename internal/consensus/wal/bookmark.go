package wal

import (
	"errors"
	"io/fs"
	"os"

	"github.com/coordd/coordd/internal/jute"
)

const bookmarkName = "end"

// A bookmark says how far the log reaches at least. Without it, a log whose
// last segment was lost, emptied or cut would look whole. It is rewritten after
// each record but synced only with each segment, so only its serial can lag.
type bookmark struct {
	marker uint64 // of the last segment
	size   int64
	serial uint64 // of the last record
}

func (b *bookmark) code(c *jute.Codec) {
	jute.Long(c, &b.marker)
	jute.Long(c, &b.size)
	jute.Long(c, &b.serial)
}

func (l *Log) moveBookmark() error {
	b := bookmark{l.tail().marker, l.tail().size, l.serial}
	_, err := l.bookmarker.WriteAt(seal(make([]byte, 0, 32), b.code), 0)
	return err
}

// readBookmark returns nil for one that is missing or damaged.
func (l *Log) readBookmark() (*bookmark, error) {
	var b bookmark
	data, err := os.ReadFile(l.path(bookmarkName))
	if errors.Is(err, fs.ErrNotExist) || err == nil && !unseal(data, b.code) {
		return nil, nil
	}
	return &b, err
}
