//go:build external

package cli_test

import (
	"strings"
	"testing"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/test/ensemble"
)

func TestScriptsOnZooKeeper(t *testing.T) {
	t.Parallel()
	address := ensemble.ZooKeeper(t, 1,
		ensemble.Config("enforceQuota=true", "extendedTypesEnabled=true"), ensemble.JVMFlags("-Dznode.container.checkIntervalMs=100"),
	).Addrs()[0]
	c, err := client.Connect(t.Context(), address)
	must(t, err)
	t.Cleanup(func() { c.Close() })
	runScripts(t, func(t testing.TB) string {
		if strings.HasSuffix(t.Name(), "/quota") { // It alone needs the real root.
			return address
		}
		chroot, err := c.Create(t.Context(), "/script-", []byte{}, client.Sequential)
		must(t, err)
		return address + chroot.Path
	})
}
