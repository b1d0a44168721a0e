package operations_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/go-zookeeper/zk"

	"github.com/coordd/coordd/internal/keystore/certtest"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/ensemble/zktest"
	"github.com/coordd/coordd/znode"
)

// keepWriting sets /left and /right together until the returned function is
// called, which reports any error.
func keepWriting(t *testing.T, address string) (stop func() error) {
	c, done, failure := zktest.Connect(t, address), make(chan struct{}), make(chan error, 1)
	write := func() error {
		_, err := c.Multi(&zk.SetDataRequest{Path: "/left", Version: -1}, &zk.SetDataRequest{Path: "/right", Version: -1})
		return err
	}
	go func() {
		for {
			select {
			case <-done:
				failure <- write()
				return
			case <-time.After(2 * time.Millisecond):
			}
			if err := write(); err != nil {
				failure <- err
				return
			}
		}
	}()
	stop = sync.OnceValue(func() error {
		close(done)
		defer c.Close()
		return <-failure
	})
	t.Cleanup(func() { _ = stop() }) // The test has failed already, or has looked.
	return stop
}

func exists(s session, path string) bool {
	return s.all([]wire.Request{{Op: wire.Op{Opcode: wire.OpExists, Path: path}}})[0].Code == wire.OK
}

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file, secret := filepath.Join(dir, "monday.backup"), filepath.Join(dir, "cluster.secret")
	must(t, os.WriteFile(secret, []byte("the secret of this ensemble\n"), 0o600))
	e := ensemble.Coordd(t, 3, ensemble.Config("clusterSecretFile="+secret))
	follower := e.Followers()[0]
	s := open(t, e.Leader().Addr)
	for _, path := range []string{"/left", "/right"} {
		s.do(create(path, "", wire.ModePersistent))
	}
	private := create("/private", "for nobody", wire.ModePersistent)
	private.ACL = []znode.ACL{{Perms: znode.PermAll, Identity: znode.Digest("owner:password")}}
	s.do(private)
	lock := s.do(create("/lock", "", wire.ModeEphemeral))

	stopWriting := keepWriting(t, follower.Addr)
	coordd(t, "backup", file, "--server", follower.Addr, "--cluster-secret-file", secret)
	must(t, stopWriting())
	refused(t, "never overwritten", "backup", file, "--config", follower.ConfigFile)
	wantText(t, coordd(t, "inspect", file), "format 1, intact", "znodes 8 (1 ephemeral")
	token := s.do(create("/lost", "", wire.ModePersistent)).Zxid

	// The same backup twice: each ensemble's fencing tokens pass the one's before.
	for _, m := range e.Members[1:] {
		e.Kill()
		refused(t, "never overwritten", "restore", file, "--config", m.ConfigFile)
		for _, m := range e.Members {
			m.Wipe()
		}
		wantText(t, coordd(t, "restore", file, "--config", m.ConfigFile, "--dry-run"), "is lost", "Nothing was written")
		wantText(t, coordd(t, "restore", file, "--config", m.ConfigFile), "is lost")
		e.Start()

		fresh := open(t, e.Members[0].Addr)
		left, right := fresh.do(wire.Op{Opcode: wire.OpExists, Path: "/left"}), fresh.do(wire.Op{Opcode: wire.OpExists, Path: "/right"})
		if left.Stat.Mzxid != right.Stat.Mzxid && left.Stat.Version+right.Stat.Version > 0 {
			t.Errorf("the backup is not of one zxid: %+v and %+v", left.Stat, right.Stat)
		}
		if reply := fresh.all([]wire.Request{{Op: wire.Op{Opcode: wire.OpGetData, Path: "/private"}}})[0]; reply.Code != wire.CodeOf(znode.ErrNoAuth) {
			t.Errorf("reading /private gives the code %d", reply.Code)
		}
		if stat := fresh.do(wire.Op{Opcode: wire.OpExists, Path: "/lock"}).Stat; stat != lock.Stat {
			t.Errorf("the old holder's node is %+v, want %+v", stat, lock.Stat)
		}
		if s.resume(m.Addr, token).Handshake.Session != 0 {
			t.Error("an old session was resumed")
		}
		next := fresh.do(create("/lost", "", wire.ModePersistent)).Zxid
		if next <= token {
			t.Errorf("the zxid went from %v to %v", token, next)
		}
		token = next
	}
}

func TestBackupOfADefaultServer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	m, file := ensemble.Coordd(t, 1).Members[0], filepath.Join(dir, "backup")
	open(t, m.Addr).do(create("/kept", "", wire.ModePersistent))

	wrong := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(wrong, []byte("not the secret of this server"), 0o600))
	refused(t, "different cluster secret", "backup", file, "--server", m.Addr, "--cluster-secret-file", wrong)
	refused(t, "--cluster-secret-file", "backup", file, "--server", m.Addr)
	m.Pause()
	stuck := command(t, "backup", file, "--config", m.ConfigFile)
	stuck.WaitUntil("has begun", func() bool {
		begun, _ := os.ReadDir(dir)
		return len(begun) > 0
	})
	if code := stuck.Stop(); code == 0 {
		t.Error("an interrupted backup succeeded")
	}
	wantText(t, stuck.Log(), "interrupted")
	m.Resume()
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("failed backups left %v", left)
	}
	wantText(t, coordd(t, "backup", file, "--config", m.ConfigFile), "5 znodes at zxid 0x2")
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 {
		t.Errorf("the backup is %v, %v", info, err)
	}
	refused(t, "in use by another coordd", "inspect", m.DataDir)
}

func TestBackupThroughATLSPort(t *testing.T) {
	t.Parallel()
	root, file := certtest.SelfSigned(t, "root"), filepath.Join(t.TempDir(), "backup")
	own := root.Issue("member", "127.0.0.1")
	_, port, _ := net.SplitHostPort(ensemble.ReserveAddr(t))
	m := ensemble.Coordd(t, 1, ensemble.Unstarted(), ensemble.Config(
		"clientPort=", "clientPortAddress=", "secureClientPortAddress=127.0.0.1", "secureClientPort="+port,
		"ssl.keyStore.location="+own.KeyStoreFile(), "ssl.trustStore.location="+root.TrustStoreFile())).Members[0]
	m.Start()
	m.WaitLog("msg=serving")
	args := []string{"backup", file, "--config", m.ConfigFile, "--tls-ca", root.TrustStoreFile()}
	refused(t, "a client certificate", args...)
	wantText(t, coordd(t, append(args, "--tls-cert", root.Issue("operator").KeyStoreFile())...), "4 znodes")
}

func TestProgressIsShownOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	m, file := ensemble.Coordd(t, 1).Members[0], filepath.Join(t.TempDir(), "backup")
	if log := coordd(t, "backup", file, "--config", m.ConfigFile); strings.Contains(log, "\r") {
		t.Errorf("a log got %q", log)
	}
	restore := exec.Command(ensemble.CoorddBinary(t), "restore", file, "--data-dir", t.TempDir())
	terminal, err := pty.Start(restore)
	must(t, err)
	defer terminal.Close()
	shown, _ := io.ReadAll(terminal) // Linux ends it with an error.
	must(t, restore.Wait())
	wantText(t, string(shown), "reading", "writing", "Wrote")
}

func TestInspectFindsDamage(t *testing.T) {
	t.Parallel()
	m := ensemble.Coordd(t, 1).Members[0]
	open(t, m.Addr).do(create("/node", "a needle", wire.ModePersistent))
	m.Stop()
	refused(t, "it is not coordd's", "inspect", t.TempDir())
	refused(t, "not a file as `coordd backup` writes it", "inspect", m.ConfigFile)

	must(t, os.WriteFile(filepath.Join(m.DataDir, "snapshots", "00000000000000000002.snapshot"), []byte("rubbish"), 0o600))
	before := fingerprint(t, m.DataDir+"/snapshots", m.DataDir+"/log")
	wantText(t, coordd(t, "inspect", m.DataDir), "znodes 5", `2.snapshot" is damaged`)
	if fingerprint(t, m.DataDir+"/snapshots", m.DataDir+"/log") != before {
		t.Error("inspecting changed a log or a snapshot")
	}
	segments, _ := filepath.Glob(filepath.Join(m.DataDir, "log", "*.wal"))
	log, err := os.ReadFile(segments[0])
	must(t, errors.Join(err, os.WriteFile(segments[0], bytes.Replace(log, []byte("a needle"), []byte("a noodle"), 1), 0o600)))
	refused(t, "checksum mismatch", "inspect", m.DataDir)
	refused(t, "checksum mismatch", "recover", m.DataDir, "--data-dir", t.TempDir())
	wantText(t, coordd(t, "recover", m.DataDir, "--data-dir", t.TempDir(), "--up-to-damage"), "may LACK writes", "position term 2, index", "znodes 4")
}
