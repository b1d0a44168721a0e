//go:build !linux

package volume

import (
	"errors"
	"os"
)

func openDirect(string) (*os.File, error) { return nil, errors.ErrUnsupported }

func (f *osFile) Allocate(size int64) error { return f.Truncate(size) }
