// Package backup takes the state out of an ensemble: as a file from a running
// member, or from a stopped member's directories.
//
// A backup is a line of JSON, an S2 stream of the state's snapshot, and a
// SHA-256 of both.
package backup

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/znode"
)

// Format is the version of the backups that this build writes, and the newest
// that it reads.
const Format = 1

// A Header is the first line of a backup.
type Header struct {
	Format int        `json:"coorddBackup"`
	Taken  time.Time  `json:"taken"`
	Zxid   znode.Zxid `json:"zxid"`
	Nodes  int        `json:"znodes"`
}

// Capture returns a function that writes a backup of machine as it is now. As
// for Snapshot, the call needs the Machine to itself, and the function does not.
func Capture(machine *state.Machine) func(io.Writer) error {
	header, snapshot := Header{Format, time.Now().UTC(), machine.Zxid(), machine.Tree.Len()}, machine.Snapshot()
	return func(w io.Writer) error {
		sum := sha256.New()
		summed := io.MultiWriter(w, sum)
		if err := json.NewEncoder(summed).Encode(header); err != nil {
			return err
		}
		compressor := s2.NewWriter(summed, s2.WriterConcurrency(1))
		if err := errors.Join(snapshot.Encode(compressor), compressor.Close()); err != nil {
			return err
		}
		_, err := w.Write(sum.Sum(nil))
		return err
	}
}

// Load checks a backup file and returns what it holds. The bytes of the state
// are written to progress as they are loaded.
func Load(ctx context.Context, path string, progress io.Writer) (_ Header, _ *state.Machine, err error) {
	file, err := os.Open(path)
	if err != nil {
		return Header{}, nil, err
	}
	defer file.Close()
	header, payload, err := verify(file)
	if err != nil {
		return header, nil, fmt.Errorf("%s: %w", path, err)
	}
	machine, err := state.Restore(s2.NewReader(io.TeeReader(payload, interruptible{ctx, progress})), 0)
	if err != nil {
		return header, nil, fmt.Errorf("%s: %w", path, err)
	}
	return header, machine, nil
}

// verify looks at the format before the checksum, which a newer one may change.
func verify(file *os.File) (header Header, payload io.Reader, err error) {
	info, err := file.Stat()
	if err != nil {
		return header, nil, err
	}
	line, _ := bufio.NewReader(io.NewSectionReader(file, 0, info.Size())).ReadSlice('\n') // A failure leaves no JSON.
	switch err := json.Unmarshal(line, &header); {
	case header.Format > Format:
		return header, nil, fmt.Errorf("its backup format, %d, is newer than this build's, %d; run a newer coordd", header.Format, Format)
	case err != nil || header.Format < 1:
		return header, nil, errors.New("it is not a file as `coordd backup` writes it")
	}
	start, end := int64(len(line)), max(int64(len(line)), info.Size()-sha256.Size)
	sum := sha256.New()
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, end)); err != nil {
		return header, nil, err
	}
	stored, err := io.ReadAll(io.NewSectionReader(file, end, sha256.Size))
	if err != nil || !bytes.Equal(stored, sum.Sum(nil)) {
		return header, nil, errors.Join(errors.New("the backup is damaged or cut short: it fails its checksum"), err)
	}
	return header, io.NewSectionReader(file, start, end-start), nil
}

type interruptible struct {
	ctx    context.Context
	writer io.Writer
}

func (w interruptible) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.writer.Write(p)
}
