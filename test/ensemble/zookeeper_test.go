//go:build external

package ensemble_test

import (
	"strings"
	"testing"

	"github.com/coordd/coordd/test/ensemble"
)

// Debian 12 ships 3.8, which behaves differently and which a wrong class path
// would silently pick up.
func TestZooKeeperIsVersion39(t *testing.T) {
	reply, err := ensemble.FourLetterWord(ensemble.ZooKeeper(t, 1).Leader().Addr, "srvr")
	if err != nil || !strings.HasPrefix(reply, "Zookeeper version: 3.9.") {
		t.Errorf("srvr = %q, %v; want version 3.9", reply, err)
	}
}
