//go:build !race

package operations_test

import (
	"testing"

	"github.com/coordd/coordd/test/ensemble"
)

// A change of role rewrites the record that hashicorp/raft 1.7.3 keeps of a peer,
// while its updateLastAppended reads the id there without the lock. The id stays
// the same, so that does no harm, but the race detector reports it.
func TestAVoterAndAnObserverChangePlaces(t *testing.T) {
	t.Parallel()
	e := ensemble.Coordd(t, 3, ensemble.Observers(1))
	observer, leader := e.Members[3], e.Leader()
	for _, m := range []*ensemble.Member{observer, leader} {
		stop := keepBusy(t, e, m)
		m.Observer = !m.Observer
		member(t, m, "add", line(m))
		must(t, stop())
	}
	awaitHealthy(t, e.Members...)
}
