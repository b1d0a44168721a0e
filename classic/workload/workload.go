// Package workload wraps an algorithm's machine in another that plays its
// user. The workload then runs wherever the algorithm does.
package workload

import (
	"math/rand/v2"
	"time"

	"github.com/coordd/coordd/classic"
)

const (
	thinkTimer classic.Timer = -1 - iota
	holdTimer
	firstCueTimer
)

// Contention describes how one peer uses a mutex.
type Contention struct {
	Entries int
	// Think is the average pause before each request, and Hold the length of each entry.
	Think, Hold time.Duration
	// Seed, with the peer's ID, decides the pauses.
	Seed uint64
}

// Contend returns a machine that requests, holds and releases the mutex, and
// reports each as an event.
func Contend[M classic.Message](mutex classic.Mutex[M], self classic.ID, c Contention) classic.Machine[M] {
	return &contender[M]{mutex: mutex, remaining: c, random: *rand.NewPCG(^c.Seed, uint64(self))}
}

type contender[M classic.Message] struct {
	mutex     classic.Mutex[M]
	remaining Contention
	random    rand.PCG
}

func (c *contender[M]) Start(out *classic.Output[M]) {
	c.mutex.Start(out)
	c.think(out)
}

func (c *contender[M]) Receive(from classic.ID, message M, out *classic.Output[M]) {
	c.mutex.Receive(from, message, out)
	c.holdIfEntered(out)
}

func (c *contender[M]) Timeout(timer classic.Timer, out *classic.Output[M]) {
	switch timer {
	case thinkTimer:
		out.Report(classic.Event[M]{Kind: classic.Requested})
		c.mutex.Acquire(out)
	case holdTimer:
		out.Report(classic.Event[M]{Kind: classic.Exited})
		c.mutex.Release(out)
		c.think(out)
	default:
		c.mutex.Timeout(timer, out)
	}
	c.holdIfEntered(out)
}

func (c *contender[M]) think(out *classic.Output[M]) {
	if c.remaining.Entries > 0 {
		c.remaining.Entries--
		out.SetTimer(thinkTimer, time.Duration(c.random.Uint64()%uint64(2*c.remaining.Think+1)))
	}
}

func (c *contender[M]) holdIfEntered(out *classic.Output[M]) {
	if out.Entered() {
		out.SetTimer(holdTimer, c.remaining.Hold)
	}
}

// A Cue is something to do at a time after the machine starts, such as
// calling its Elect.
type Cue[M classic.Message] struct {
	At time.Duration
	Do func(*classic.Output[M])
}

// Script returns a machine that is the given one, and also acts on the cues.
func Script[M classic.Message](machine classic.Machine[M], cues ...Cue[M]) classic.Machine[M] {
	return &script[M]{Machine: machine, cues: cues}
}

type script[M classic.Message] struct {
	classic.Machine[M]
	cues []Cue[M]
	// fired lets an exploration tell states apart, since it cannot see into a cue.
	fired []classic.Timer
}

func (s *script[M]) Start(out *classic.Output[M]) {
	s.Machine.Start(out)
	for i, cue := range s.cues {
		out.SetTimer(firstCueTimer-classic.Timer(i), cue.At)
	}
}

func (s *script[M]) Timeout(timer classic.Timer, out *classic.Output[M]) {
	if timer <= firstCueTimer {
		s.fired = append(s.fired, timer)
		s.cues[firstCueTimer-timer].Do(out)
	} else {
		s.Machine.Timeout(timer, out)
	}
}
