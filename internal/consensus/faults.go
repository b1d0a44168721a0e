//go:build faults

package consensus

import (
	"os"

	"github.com/coordd/coordd/internal/consensus/diskfault"
)

func init() {
	if dir := os.Getenv(diskfault.EnvDir); dir != "" {
		segmentBytes = 64 << 10 // So that a light load fills them.
		var err error
		if medium, err = diskfault.New(dir).Mount(); err != nil {
			panic(err)
		}
	}
}
