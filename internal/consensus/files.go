package consensus

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/coordd/coordd/internal/consensus/volume"
)

const fileMode = volume.FileMode

// These change only in a build with the tag "faults".
var (
	medium       volume.Volume = volume.OS{}
	segmentBytes int64         = 16 << 20
)

// makeDir creates a directory and its parents so that they survive power loss.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(filepath.Clean(dir))
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := medium.Mkdir(dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncPath(parent)
}

func syncPath(path string) error { return volume.Sync(medium, path) }
