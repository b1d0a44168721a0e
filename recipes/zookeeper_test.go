//go:build external

package recipes_test

import (
	"errors"
	"testing"

	"github.com/coordd/coordd/recipes"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/rig"
)

func TestOnZooKeeper(t *testing.T) { runScenarios(t, ensemble.ZooKeeper(t, 3, rig.Config())) }

func TestZooKeeperRunsOutOfSequenceNumbers(t *testing.T) {
	e := ensemble.ZooKeeper(t, 1, ensemble.Unstarted())
	writeWornSnapshot(t, e.Members[0].DataDir)
	if err := queueAcrossTheLimit(t, e); !errors.Is(err, recipes.ErrSequenceExhausted) {
		t.Errorf("got %v", err)
	}
}
