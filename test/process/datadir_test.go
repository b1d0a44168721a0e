package process_test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/ensemble/zktest"
)

func TestSecondServerOnDataDirIsRefused(t *testing.T) {
	dataDir := t.TempDir()
	_, addr := startLone(t, dataDir)
	c := zktest.Connect(t, addr)

	wantRefusal(t, dataDir, "in use")

	c.MustCreate("/undisturbed", "", zk.FlagPersistent)
}

func TestZooKeeperDataDirIsRefusedUntouched(t *testing.T) {
	// Each holds the magic number and format version that open such a file.
	for name, content := range map[string]string{"snapshot.0": "ZKSN\x00\x00\x00\x02", "log.1": "ZKLG\x00\x00\x00\x02"} {
		t.Run(name, func(t *testing.T) {
			dataDir := t.TempDir()
			must(t, os.Mkdir(filepath.Join(dataDir, "version-2"), 0o755))
			must(t, os.WriteFile(filepath.Join(dataDir, "version-2", name), []byte(content), 0o644))
			before := readFiles(t, dataDir)

			wantRefusal(t, dataDir, "ZooKeeper")

			if after := readFiles(t, dataDir); !maps.Equal(before, after) {
				t.Errorf("the directory changed, and now holds %q", slices.Sorted(maps.Keys(after)))
			}
		})
	}
}

func TestFilesAreOwnerOnly(t *testing.T) {
	// With the developer's umask, a careless server could pass. No other test
	// runs beside this one, so changing it affects nothing else.
	defer syscall.Umask(syscall.Umask(0))

	e := ensemble.Coordd(t, 1, frequentSnapshots, ensemble.Unstarted())
	m := e.Members[0]
	must(t, os.RemoveAll(m.DataDir)) // The server is to create the directory too.
	e.Start()
	fill(t, m, "/bulk")
	m.WaitUntil("has a snapshot", func() bool { return countSnapshots(m) > 0 })
	m.Stop()

	for path, f := range readFiles(t, m.DataDir) {
		if f.mode.Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, f.mode)
		}
	}
}

// wantRefusal checks that a server on dataDir fails, naming it and the reason.
func wantRefusal(t *testing.T, dataDir, reason string) {
	t.Helper()
	p := serve(t, "refused server", "--listen", "127.0.0.1:0", "--data-dir", dataDir)
	p.Start()
	if code := p.Wait(); code != 1 {
		t.Errorf("exit code = %d, want 1", code)
	}
	// The directory is named after the test, so it must not count as the reason.
	if log := p.Log(); !strings.Contains(log, dataDir) || !strings.Contains(strings.ReplaceAll(log, dataDir, ""), reason) {
		t.Errorf("the message does not name both the directory and %q", reason)
	}
}

type file struct {
	mode    fs.FileMode
	content string
}

// readFiles returns dir and everything under it, by path.
func readFiles(t *testing.T, dir string) map[string]file {
	t.Helper()
	files := map[string]file{}
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		files[path] = file{info.Mode(), string(content)}
		return err
	}))
	return files
}
