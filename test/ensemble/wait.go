package ensemble

import (
	"testing"
	"time"
)

// Patience is how long any wait lasts before it fails the test. It is far
// beyond what a healthy server needs, so that a busy machine fails nothing.
const Patience = 60 * time.Second

// Eventually polls cond until it holds, and fails the test after Patience.
// The text completes "waiting until ...".
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !cond(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %v waiting until %s", Patience, what)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
