package state_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

const largeTree = 1_000_000

func create(path string, mode wire.CreateMode) wire.Op {
	return wire.Op{Opcode: wire.OpCreate2, Path: path, Data: make([]byte, 100), ACL: znode.OpenACL(), Mode: mode}
}

func numbered(n int) string { return "/parent/" + strconv.Itoa(n) }

// applyEach applies operations in batches, and times only that.
func applyEach(b *testing.B, m *state.Machine, count int, nth func(int) wire.Op) {
	b.StopTimer()
	var batches [][]byte
	for n := 0; n < count; {
		var ops []wire.Op
		for ; n < count && len(ops) < 64; n++ {
			ops = append(ops, nth(n))
		}
		batches = append(batches, new(requests(1, 1, ops...)).Append(nil))
	}
	b.StartTimer()
	for _, batch := range batches {
		m.Apply(state.Entry{Commands: batch}, func(o *state.Outcome) {
			if o.Reply.Code != wire.OK {
				b.Fatal(o.Reply.Code)
			}
		})
	}
}

func withChildren(b *testing.B, count int) *state.Machine {
	m := withSession()
	verdict(m, requests(1, 1, create("/parent", 0)))
	applyEach(b, m, count, func(n int) wire.Op { return create(numbered(n), 0) })
	return m
}

func BenchmarkCreate(b *testing.B) { withChildren(b, b.N) }

func BenchmarkCreateSequential(b *testing.B) {
	applyEach(b, withChildren(b, 0), b.N, func(int) wire.Op { return create("/parent/item-", wire.ModeSequential) })
}

func BenchmarkSetData(b *testing.B) {
	for _, nodes := range []int{30, largeTree} {
		m, data := withChildren(b, nodes), make([]byte, 100)
		b.Run(strconv.Itoa(nodes), func(b *testing.B) {
			applyEach(b, m, b.N, func(int) wire.Op {
				return wire.Op{Opcode: wire.OpSetData, Path: numbered(rand.IntN(nodes)), Data: data, Version: znode.AnyVersion}
			})
		})
	}
}

func BenchmarkLargeSnapshot(b *testing.B) {
	m := withChildren(b, largeTree)
	encoded := snapshot(b, m)
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			if err := m.Snapshot().Encode(io.Discard); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("restore", func(b *testing.B) {
		for b.Loop() {
			if _, err := state.Restore(bytes.NewReader(encoded), 0); err != nil {
				b.Fatal(err)
			}
		}
	})
}
