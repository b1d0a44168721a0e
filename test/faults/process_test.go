package faults_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/coordd/coordd/test/ensemble"
)

var processFaults = []fault{
	{name: "kill the leader", inject: kill(theLeader)},
	{name: "kill some", inject: kill(some)},
	{name: "kill all", inject: kill(all)},
	{name: "pause the leader", inject: pause(theLeader)},
	{name: "pause some", inject: pause(some)},
	{name: "pause all", inject: pause(all)},
	{name: "rolling restart", inject: rollingRestart},
	{name: "wipe", inject: wipe, leads: true},
	{name: "clocks jump", inject: jumpClocks},
}

func kill(victims choice) injector {
	return func(c *cluster) func() { return c.takeDown(c.claim(victims), ensemble.KillTogether) }
}

func pause(victims choice) injector {
	return func(c *cluster) func() {
		var resume undoList
		for _, m := range c.claim(victims) {
			m.Pause()
			resume.add(m.Resume)
		}
		return resume.run
	}
}

func rollingRestart(c *cluster) func() {
	for _, m := range c.claim(all) {
		c.takeDown([]*member{m}, c.stopCleanly)()
		// Under another fault it may not serve for a long time.
		c.await("serving", time.Second, func() bool { return m.Mode() != ensemble.NotServing })
	}
	return func() {}
}

func wipe(c *cluster) func() {
	victims := c.claim(anyOne)
	restart := c.takeDown(victims, ensemble.KillTogether)
	victims[0].Wipe()
	return restart
}

// clockVariable names a file with the seconds by which a server's wall clock is off.
const clockVariable = "FAULTS_CLOCK_FILE"

// falseClock moves the wall clock inside package time, where it also reaches
// the libraries and any use of it that nobody has thought of.
func falseClock(t *testing.T) []ensemble.Edit {
	file := ensemble.StandardSource(t, "time/time.go")
	return []ensemble.Edit{
		{Files: file, Old: "\t\"errors\"\n", New: "\t\"errors\"\n\t\"sync/atomic\"\n\t\"syscall\"\n"},
		{Files: file, Old: "\tsec, nsec, mono := runtimeNow()\n", New: "\tsec, nsec, mono := runtimeNow()\n\tsec += wallOffset.Load()\n"},
		{Files: file, Old: "func unixTime(", New: `
			var wallOffset atomic.Int64

			func init() {
				file, _ := syscall.Getenv("` + clockVariable + `")
				load := func() {
					text, _ := readFile(file)
					seconds, _ := atoi(text)
					wallOffset.Store(int64(seconds))
				}
				load()
				go func() {
					for ; ; Sleep(50 * Millisecond) {
						load()
					}
				}()
			}

			func unixTime(`},
	}
}

// jumpClocks sets each member's clock off by its own amount, and then back.
func jumpClocks(c *cluster) func() {
	set := func(m *member, offset time.Duration) {
		c.must(os.WriteFile(m.clockFile+".new", fmt.Append(nil, int64(offset.Seconds())), 0o600))
		c.must(os.Rename(m.clockFile+".new", m.clockFile))
	}
	var reset undoList
	for _, m := range c.members {
		offset := time.Duration(pick(c.random, -1, 1)*pick(c.random, 2, 60, 500_000)) * time.Minute
		c.note("    member %v by %v", m, offset)
		set(m, offset)
		reset.add(func() { set(m, 0) })
	}
	return reset.run
}
