//go:build external

package recipes_test

import (
	"testing"

	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/rig"
)

func TestOnZooKeeper(t *testing.T) { runScenarios(t, ensemble.ZooKeeper(t, 3, rig.Config())) }
