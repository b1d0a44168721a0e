//go:build external

package recipes_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/coordd/coordd/recipes"
	"github.com/coordd/coordd/test/ensemble"
	. "github.com/coordd/coordd/test/rig"
)

// A foreigner is another library's program, given a connect string and a path.
// It reads lines of "NUMBER VERB KIND", and answers each with "NUMBER true|false".
type foreigner struct {
	*Rig
	process *ensemble.Process
	stdin   io.Writer
	sent    int
}

func startForeigner(r *Rig, source string, interpreter ...string) *foreigner {
	in, out, err := os.Pipe()
	r.OK(err)
	defer in.Close()
	// This runs after the program is killed, which would otherwise exit by itself.
	r.Cleanup(func() { out.Close() })
	source = Must(filepath.Abs(filepath.Join("testdata", source)))(r)
	p := ensemble.NewProcess(r.T, source, append(interpreter, source, r.ConnectString()+r.Root, path)...)
	p.Stdin = in
	p.Start()
	return &foreigner{Rig: r, process: p, stdin: out}
}

func (f *foreigner) send(command string) {
	f.sent++
	f.OK(Err(fmt.Fprintln(f.stdin, f.sent, command)))
}

func (f *foreigner) answer() bool {
	return f.process.WaitLog(fmt.Sprintf(`(?m)^%d (true|false)$`, f.sent))[1] == "true"
}

func (f *foreigner) expect(command string, want bool) {
	f.Helper()
	if f.send(command); f.answer() != want {
		f.Fatalf("%s: want %v", command, want)
	}
}

// excludes checks that ours and the foreigner's kind each wait for the other.
func (f *foreigner) excludes(kind string, ours func(context.Context) (*recipes.Grant, error)) {
	r, c := f.Rig, f.Client()
	g := Must(ours(r.Ctx))(r)
	f.expect("try "+kind, false)
	f.send("lock " + kind)
	r.Until("it is in line", func() bool { return len(contenders(r, c)) == 2 })
	r.OK(g.Release(r.Ctx))
	Equal(r, f.answer(), true)
	behind := queueUp(r, c, ours)
	behind.stillWaits(r, c)
	f.expect("release "+kind, true)
	r.OK(behind.must(r).Release(r.Ctx))
}

func (f *foreigner) checkLocks() {
	r, c := f.Rig, f.Client()
	rw := recipes.NewRWLock(c, path)
	f.excludes("mutex", recipes.NewLock(c, path).Lock)
	f.excludes("write", rw.RLock)
	f.excludes("read", func(ctx context.Context) (*recipes.Grant, error) {
		write, err := rw.Lock(ctx)
		if err != nil {
			return nil, err
		}
		return write.Grant, nil
	})
	f.expect("lock read", true)
	read := Must(rw.TryRLock(r.Ctx))(r)
	f.expect("release read", true)
	f.expect("lock read", true)
	f.expect("release read", true)
	r.OK(read.Release(r.Ctx))
}

func withCurator(r *Rig) {
	classPath := ensemble.ZooKeeperClassPath(r.T)
	for _, jar := range []string{"curator-client", "curator-framework", "curator-recipes", "guava"} {
		classPath += ":/usr/share/java/" + jar + ".jar"
	}
	f := startForeigner(r, "CuratorLocks.java", ensemble.Require(r.T, "java"), "-cp", classPath, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
	f.checkLocks()
	Must(campaign(r.Client(), "go")(r.Ctx))(r)
	f.expect("leads go", true)
}

func withKazoo(r *Rig) {
	// Debian's python3-kazoo is invisible to any other Python on the PATH.
	startForeigner(r, "kazoo_locks.py", ensemble.Require(r.T, "/usr/bin/python3")).checkLocks()
}

func TestOtherLibrariesShareThePath(t *testing.T) {
	Run(t, ensemble.Coordd(t, 1), withCurator, withKazoo)
}
