package process_test

import (
	"fmt"
	"testing"

	"github.com/coordd/coordd/test/ensemble"
)

func TestFormsInAnyOrderOnceAllVotersAreUp(t *testing.T) {
	t.Parallel()
	// Each member comes first, second and last once.
	for _, order := range [][3]int{{1, 2, 3}, {3, 1, 2}, {2, 3, 1}} {
		t.Run(fmt.Sprint(order[0], "-", order[1], "-", order[2]), func(t *testing.T) {
			e := ensemble.Coordd(t, 3, ensemble.Unstarted())
			first, second, last := e.Members[order[0]-1], e.Members[order[1]-1], e.Members[order[2]-1]

			for _, m := range []*ensemble.Member{first, second} {
				m.Start()
				m.WaitLog(fmt.Sprintf(`waiting_for="?\[[\d ]*\b%d\b`, last.ID))
			}
			wantNoService(t, first, second)

			last.Start()
			write(t, first, "/formed")
			wantWritten(t, e.Members, "/formed")
		})
	}
}

func TestBootstrapLetsAMajorityForm(t *testing.T) {
	t.Parallel()
	e := ensemble.Coordd(t, 3, ensemble.Unstarted())
	bootstrap := ensemble.NewProcess(t, "bootstrap", ensemble.CoorddBinary(t), "bootstrap", "--config", e.Members[0].ConfigFile)
	bootstrap.Start()
	if code := bootstrap.Wait(); code != 0 {
		t.Fatalf("exit code = %d, want 0", code)
	}

	e.Members[0].Start()
	e.Members[1].Start()
	write(t, e.Members[1], "/early")
	e.Start()
	wantWritten(t, e.Members, "/early")
}

func TestMajorityIsEnoughOnceFormed(t *testing.T) {
	t.Parallel()
	e := ensemble.Coordd(t, 3)
	write(t, e.Members[0], "/old")
	wantWritten(t, e.Members, "/old")
	e.Kill()

	majority := e.Members[1:]
	for _, m := range majority {
		m.Start()
	}
	write(t, majority[0], "/new")
	wantWritten(t, majority, "/old", "/new")
}

func TestFiveVotersSurviveTwoKillsButNotThree(t *testing.T) {
	t.Parallel()
	e := ensemble.Coordd(t, 5)
	alive := e.Members
	for _, path := range []string{"/with-5", "/with-4", "/with-3"} {
		leader := e.Leader()
		write(t, leader, path)
		leader.Kill()
		alive = except(alive, leader)
	}
	for _, m := range alive {
		m.WaitUntil("stops serving", func() bool { return m.Mode() == ensemble.NotServing })
	}
	wantNoService(t, alive...)

	e.Start()
	wantWritten(t, e.Members, "/with-5", "/with-4", "/with-3")
}

func TestObserverServesButDoesNotVote(t *testing.T) {
	t.Parallel()
	e := ensemble.Coordd(t, 3, ensemble.Observers(1))
	observer := e.Members[3]
	if mode := observer.Mode(); mode != ensemble.Observer {
		t.Errorf("mode = %q, want observer", mode)
	}
	write(t, observer, "/from-observer")
	write(t, e.Leader(), "/from-leader")
	wantWritten(t, e.Members, "/from-observer", "/from-leader")

	// Two of three voters are a majority; two of four would not be.
	observer.Kill()
	e.Leader().Kill()
	write(t, e.Leader(), "/while-down")
	observer.Start()
	wantWritten(t, e.Members[3:], "/while-down")
}

func TestWipedMemberRejoinsAndVotes(t *testing.T) {
	t.Parallel()
	e := ensemble.Coordd(t, 3)
	wiped := e.Leader()
	write(t, wiped, "/before")
	wiped.Kill()
	wiped.Wipe()
	write(t, e.Leader(), "/meanwhile")

	wiped.Start()
	wiped.WaitUntil("follows", func() bool { return wiped.Mode() == ensemble.Follower })

	// What is left is a majority only if the wiped member votes again.
	leader := e.Leader()
	leader.Kill()
	e.Followers()
	write(t, wiped, "/after")
	wantWritten(t, except(e.Members, leader), "/before", "/meanwhile", "/after")
}

func TestTwoWipedMembersDoNotStartAnEmptyTree(t *testing.T) {
	t.Parallel()
	e := ensemble.Coordd(t, 3)
	write(t, e.Members[2], "/precious")
	e.Kill()
	for _, m := range e.Members[:2] {
		m.Wipe()
		m.Start()
	}
	wantNoService(t, e.Members[:2]...)
}
