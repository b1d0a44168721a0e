package state_test

import (
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

func TestListOfChildrenDoesNotKeepTheirDataInMemory(t *testing.T) {
	for _, opcode := range []wire.Opcode{wire.OpGetChildren, wire.OpFilteredList, wire.OpListPage} {
		m, large := withSession(), create("/large", 0)
		large.Data = make([]byte, 100_000)
		verdict(m, requests(1, 1, large))
		data := weak.Make(&m.Tree.Lookup("/large").Data()[0])
		var listed wire.Result
		if err := m.Read(&wire.Op{Opcode: opcode, Path: "/"}, &znode.Caller{}, &listed); err != nil {
			t.Fatal(err)
		}
		verdict(m, requests(1, 1, wire.Op{Opcode: wire.OpDelete, Path: "/large"}, create("/later", 0)))
		if runtime.GC(); data.Value() != nil {
			t.Errorf("opcode %d keeps a deleted node's data", opcode)
		}
		if !slices.Equal(listed.Names, []string{"large", "lock", "zookeeper"}) {
			t.Errorf("opcode %d lists %q", opcode, listed.Names)
		}
		runtime.KeepAlive(m)
	}
}
