package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/coordd/coordd/internal/operator"
)

// Word asks for a backup, in the protocol of package operator.
const Word = "bkup"

// Fetch saves a backup as a new file, which appears only once it is whole,
// checked and on disk.
func Fetch(ctx context.Context, from operator.Target, path string, progress io.Writer) (Header, error) {
	errExists := fmt.Errorf("%s exists, and is never overwritten; name a new file", path)
	if _, err := os.Lstat(path); err == nil {
		return Header{}, errExists
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return Header{}, fmt.Errorf("create %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	defer file.Close()
	header, err := fill(ctx, from, file, progress)
	if err := cmp.Or(err, file.Sync()); err != nil {
		return header, err
	}
	// Claiming the name first keeps the rename from replacing another's file.
	claim, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return header, errExists
	} else if err != nil {
		return header, err
	}
	if err := errors.Join(claim.Close(), os.Rename(file.Name(), path)); err != nil {
		return header, err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return header, err
	}
	return header, errors.Join(dir.Sync(), dir.Close())
}

func fill(ctx context.Context, from operator.Target, file *os.File, progress io.Writer) (header Header, failures error) {
	for _, address := range from.Addresses {
		err := file.Truncate(0)
		if err == nil {
			err = download(ctx, from, address, io.MultiWriter(io.NewOffsetWriter(file, 0), progress))
		}
		if err == nil {
			header, _, err = verify(file)
		}
		if err == nil || ctx.Err() != nil {
			return header, ctx.Err()
		}
		failures = errors.Join(failures, fmt.Errorf("back up %s: %w", address, err))
	}
	return header, failures
}

func download(ctx context.Context, from operator.Target, address string, w io.Writer) error {
	return from.Call(ctx, address, Word, func(stream io.ReadWriter) error {
		size, err := io.Copy(w, stream)
		if size == 0 && (err == nil || errors.Is(err, io.ErrUnexpectedEOF)) {
			return errors.New("the member cannot confirm a leader, so its data may be stale; try another")
		}
		return err
	})
}
