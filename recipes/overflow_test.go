package recipes_test

import (
	"errors"
	"hash/adler32"
	"math"
	"os"
	"os/exec"
	"testing"
	"testing/fstest"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/recipes"
	"github.com/coordd/coordd/test/ensemble"
	. "github.com/coordd/coordd/test/rig"
)

// writeWornSnapshot gives dataDir a snapshot in ZooKeeper's format, in which the
// lock's path has had nearly 2^31 children.
func writeWornSnapshot(t *testing.T, dataDir string) {
	c := jute.Encoder([]byte("ZKSN"))
	ints := func(values ...int32) {
		for _, value := range values {
			jute.Int(&c, &value)
		}
	}
	longs := func(values ...int64) {
		for _, value := range values {
			jute.Long(&c, &value)
		}
	}
	const formatVersion, openACL = 2, -1
	ints(formatVersion)
	longs(-1)
	ints(0, 0) // There are no sessions, and no other ACLs.
	for _, node := range []string{"", "/locks", path} {
		jute.String(&c, &node)
		jute.Bytes(&c, &[]byte{})
		longs(openACL, 0, 0, 0, 0)
		ints(0, map[string]int32{"": 1, "/locks": 1, path: math.MaxInt32 - 2}[node], 0)
		longs(0, 0)
	}
	jute.String(&c, new("/"))
	longs(int64(adler32.Checksum(c.Buffer())))
	jute.String(&c, new("/"))

	snapshot := c.Buffer()
	c = jute.Encoder([]byte("ZKLG"))
	ints(formatVersion)
	longs(0)

	if err := os.CopyFS(dataDir, fstest.MapFS{"version-2/snapshot.0": {Data: snapshot}, "version-2/log.1": {Data: c.Buffer()}}); err != nil {
		t.Fatal(err)
	}
}

// queueAcrossTheLimit returns the error of the first waiter who is refused.
func queueAcrossTheLimit(t *testing.T, e *ensemble.Ensemble) (refusal error) {
	e.Start()
	r := New(t, e)
	c, _ := r.ConnectTo(e.ConnectString())
	lock := recipes.NewLock(c, path)
	g := Must(lock.Lock(r.Ctx))(r)
	waiters := []*pending[*recipes.Grant]{queueUp(r, c, lock.Lock)}
	for range 3 {
		if refusal = Err(lock.TryLock(r.Ctx)); !errors.Is(refusal, recipes.ErrBusy) {
			break
		}
		waiters, refusal = append(waiters, queueUp(r, c, lock.Lock)), nil
	}
	Equal(r, len(contenders(r, c)), 1+len(waiters))
	for _, waiter := range waiters {
		waiter.stillWaits(r, c)
		r.OK(g.Release(r.Ctx))
		g = waiter.must(r)
	}
	return refusal
}

func TestSequenceNumbersPass2To31(t *testing.T) {
	e, old := ensemble.Coordd(t, 1, ensemble.Unstarted()), t.TempDir()
	writeWornSnapshot(t, old)
	if out, err := exec.Command(ensemble.CoorddBinary(t), "import", old, "--data-dir", e.Members[0].DataDir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if err := queueAcrossTheLimit(t, e); err != nil {
		t.Error(err)
	}
}
