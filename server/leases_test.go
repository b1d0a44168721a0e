package server

import (
	"testing"
	"time"

	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/session"
)

// expiryTime runs a leader's ticks, the given gaps apart in turn, and returns
// when it first decides to expire a silent session with a four-second timeout.
func expiryTime(gaps ...time.Duration) time.Duration {
	machine := state.New()
	machine.Sessions.Add(session.Session{ID: 1, Timeout: 4 * time.Second, LongestTimeout: 4 * time.Second}, 0)
	var r reaper
	var elapsed time.Duration
	for i := 0; elapsed < time.Hour && len(r.decide(machine, 1, session.Instant(elapsed))) == 0; i++ {
		elapsed += gaps[i%len(gaps)]
	}
	return elapsed
}

func TestPausesOfTheLeaderPostponeExpiryButDoNotPreventIt(t *testing.T) {
	if got := expiryTime(tick); got < 4*time.Second || got > 4200*time.Millisecond {
		t.Errorf("without pauses, it expired after %v", got)
	}
	onePause := make([]time.Duration, 1000)
	for i := range onePause {
		onePause[i] = tick
	}
	onePause[20] = time.Minute
	if got := expiryTime(onePause...); got < time.Minute+3*time.Second || got > time.Minute+5*time.Second {
		t.Errorf("with one pause of a minute, it expired after %v", got)
	}
	if got := expiryTime(2*time.Second, tick); got > 20*time.Second {
		t.Errorf("with constant pauses, it expired after %v", got)
	}
}
