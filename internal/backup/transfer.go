package backup

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/coordd/coordd/internal/consensus"
)

// Word asks for a backup on the client port, as a four-letter word would. The
// server answers with greeting. Then comes a TLS handshake in which both sides
// prove the secret without sending it, and inside that the backup.
const Word = "bkup"

const (
	greeting = "coordd backup\n"
	// patience bounds each read and write.
	patience = 30 * time.Second
)

// TLS returns the configuration that Accept needs. It is slow, on purpose.
func TLS(secret string) (*tls.Config, error) { return consensus.TLSFor("backup", secret) }

// Accept answers Word. If the client has the secret, it returns where to write
// the backup.
func Accept(conn net.Conn, config *tls.Config) (io.WriteCloser, error) {
	if _, err := io.WriteString(patientConn{conn}, greeting); err != nil {
		return nil, err
	}
	// Until it has proved itself, the client gets one deadline for everything.
	stream := tls.Server(conn, config)
	if err := errors.Join(conn.SetDeadline(time.Now().Add(patience)), stream.Handshake()); err != nil {
		return nil, err
	}
	return patientConn{stream}, nil
}

// A Source is a running ensemble.
type Source struct {
	// Addresses are tried in turn, until a member gives a whole backup.
	Addresses []string
	Secret    string
	// TLS is for a client port that demands it of every connection.
	TLS *tls.Config
}

// Fetch saves a backup as a new file, which appears only once it is whole,
// checked and on disk.
func Fetch(ctx context.Context, from Source, path string, progress io.Writer) (Header, error) {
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
	header, err := from.fill(ctx, file, progress)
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

func (s Source) fill(ctx context.Context, file *os.File, progress io.Writer) (header Header, failures error) {
	for _, address := range s.Addresses {
		err := file.Truncate(0)
		if err == nil {
			err = s.download(ctx, address, io.MultiWriter(io.NewOffsetWriter(file, 0), progress))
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

func (s Source) download(ctx context.Context, address string, w io.Writer) error {
	config, err := TLS(s.Secret)
	if err != nil {
		return err
	}
	dialer := &net.Dialer{Timeout: patience}
	dial := dialer.DialContext
	if s.TLS != nil {
		dial = (&tls.Dialer{NetDialer: dialer, Config: s.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()

	conn, answer := patientConn{socket}, make([]byte, len(greeting))
	if _, err := io.WriteString(conn, Word); err != nil {
		return err
	}
	if _, err := io.ReadFull(conn, answer); err != nil || string(answer) != greeting {
		return errors.Join(errors.New("it is not coordd's client port, or it wants TLS or a client certificate"), err)
	}
	stream := tls.Client(conn, config)
	if err := stream.Handshake(); err != nil {
		return err
	}
	switch size, err := io.Copy(w, stream); {
	case size == 0 && (err == nil || errors.Is(err, io.ErrUnexpectedEOF)):
		return errors.New("the member cannot confirm a leader, so its data may be stale; try another")
	default:
		return err
	}
}

// A patientConn waits any length of time, as long as there is progress.
type patientConn struct{ net.Conn }

func (c patientConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c patientConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
