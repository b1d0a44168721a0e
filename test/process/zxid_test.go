package process_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/coordd/coordd/internal/consensus"
	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/ensemble/zktest"
)

func TestNothingHappensWhenTheZxidPasses32Bits(t *testing.T) {
	const start = 1<<32 - 10
	e := ensemble.Coordd(t, 3, ensemble.Unstarted())
	var seed bytes.Buffer
	must(t, state.New().Snapshot().Encode(&seed))
	binary.BigEndian.PutUint64(seed.Bytes()[8:], start) // After the frame's length and the version.
	dir := e.Members[0].DataDir
	must(t, consensus.Seed(t.Context(), consensus.Config{DataDir: dir, LogDir: dir, Number: 1, Logger: slog.Default()},
		func(w io.Writer) error {
			_, err := seed.WriteTo(w)
			return err
		}))
	e.Start()

	leader := e.Leader()
	c := zktest.Connect(t, e.Followers()[0].Addr)
	_, before := c.MustGet(c.MustCreate("/alive", "", zk.FlagEphemeral))
	if before.Czxid <= start || before.Czxid >= 1<<32 {
		t.Fatalf("the first node has zxid %#x", before.Czxid)
	}
	id := c.SessionID()
	for i := range int64(20) {
		if _, stat := c.MustGet(c.MustCreate(fmt.Sprint("/n", i), "", zk.FlagPersistent)); stat.Czxid != before.Czxid+1+i {
			t.Fatalf("node %d has zxid %#x, after %#x", i, stat.Czxid, before.Czxid)
		}
	}
	if e.Leader() != leader || c.Disconnects() > 0 {
		t.Errorf("the lead moved, or the client was dropped (%d times)", c.Disconnects())
	}
	// A handshake carries the zxid too.
	e.Kill()
	e.Start()
	c.WaitConnected()
	wantSession(t, c, id, "/alive")
}
