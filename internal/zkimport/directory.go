package zkimport

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coordd/coordd/znode"
)

// A file is a snapshot, named for the last zxid applied when it was begun, or a
// log, named for its first.
type file struct {
	path     string
	zxid     znode.Zxid
	size     int64
	modified time.Time
}

type directory struct {
	snapshots []file // newest first
	logs      []file // oldest first
	// epoch is the highest that the server has taken part in electing.
	epoch int64
}

var (
	snapshotName = regexp.MustCompile(`^snapshot\.([0-9a-f]+)(\.gz|\.snappy)?$`)
	logName      = regexp.MustCompile(`^log\.([0-9a-f]+)$`)
)

func list(source Source) (d directory, err error) {
	dataDir, logDir := versionDir(source.DataDir), versionDir(cmp.Or(source.LogDir, source.DataDir))
	if d.snapshots, err = listFiles(dataDir, snapshotName); err != nil {
		return d, err
	}
	if d.logs, err = listFiles(logDir, logName); err != nil {
		return d, err
	}
	slices.Reverse(d.snapshots)
	switch {
	case len(d.snapshots) == 0 && len(d.logs) == 0:
		return d, fmt.Errorf("%s holds no ZooKeeper data; name the dataDir of its zoo.cfg, which has a folder version-2", source.DataDir)
	case len(d.snapshots) == 0:
		return d, fmt.Errorf("%s has no snapshot, and logs alone may lack the oldest data; name ZooKeeper's dataDir, not its dataLogDir", dataDir)
	case len(d.logs) == 0:
		return d, fmt.Errorf("%s: %w", logDir, ErrNoLogs)
	}
	for _, name := range []string{"currentEpoch", "acceptedEpoch"} {
		epoch, err := readEpoch(filepath.Join(dataDir, name))
		if err != nil {
			return d, err
		}
		d.epoch = max(d.epoch, epoch)
	}
	return d, nil
}

func versionDir(dir string) string {
	inner := filepath.Join(dir, "version-2")
	if _, err := os.Stat(inner); errors.Is(err, fs.ErrNotExist) {
		return dir
	}
	return inner
}

// listFiles returns the files with such a name, in order of zxid.
func listFiles(dir string, name *regexp.Regexp) (files []file, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		match := name.FindStringSubmatch(entry.Name())
		if match == nil {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		zxid, err := strconv.ParseInt(match[1], 16, 64)
		if err != nil {
			return nil, fmt.Errorf("%s: the name holds no zxid", path)
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		files = append(files, file{path, znode.Zxid(zxid), info.Size(), info.ModTime()})
	}
	slices.SortStableFunc(files, func(a, b file) int { return cmp.Compare(a.zxid, b.zxid) })
	return files, nil
}

// readEpoch returns zero for a standalone server, which has no such file.
func readEpoch(path string) (int64, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	epoch, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%s: %.20q is not an epoch", path, text)
	}
	return int64(epoch), nil
}

// logsAfter returns the logs that may hold a transaction later than zxid.
func (d directory) logsAfter(zxid znode.Zxid) []file {
	logs := d.logs
	for len(logs) > 1 && logs[1].zxid-1 <= zxid {
		logs = logs[1:]
	}
	return logs
}

// changed reports whether the file has been written to since it was listed.
func (f file) changed() bool {
	info, err := os.Stat(f.path)
	return err == nil && !info.ModTime().Equal(f.modified)
}

// superseded reports whether a later log has been started since this one was listed.
func (f file) superseded() bool {
	logs, _ := listFiles(filepath.Dir(f.path), logName) // A failure shows none.
	return len(logs) > 0 && logs[len(logs)-1].zxid > f.zxid
}

// openForWriting reports whether a process has the file open, as ZooKeeper has
// its newest log even when idle. It sees only what /proc shows to this user.
func (f file) openForWriting() bool {
	// A failure leaves a path that matches nothing.
	path, _ := filepath.Abs(f.path)
	path, _ = filepath.EvalSymlinks(path)
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	return slices.ContainsFunc(descriptors, func(descriptor string) bool {
		if target, err := os.Readlink(descriptor); err != nil || target != path {
			return false
		}
		// The link's own mode tells a writer from a reader, such as a backup job.
		info, err := os.Lstat(descriptor)
		return err == nil && info.Mode()&0o200 != 0
	})
}

// A ZooKeeper zxid is an epoch in its upper half, and a counter in its lower.
// A leader starts its epoch at zero, which no transaction has.
const counterBits = 32

func epochOf(zxid znode.Zxid) int64    { return int64(zxid >> counterBits) }
func counterOf(zxid znode.Zxid) uint32 { return uint32(zxid) }
