package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/recipes"
)

func lockCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lock PATH [flags] -- COMMAND [ARGUMENT...]",
		Short: "Run a command while holding a lock",
		Long:  "Wait for the lock at PATH, run the command, and release the lock.\n\n" + aboutHolding,
		Example: `  coordd lock /locks/migrate -- ./migrate up
  coordd lock /locks/nightly --timeout 0 -- ./report
  coordd lock /locks/restart --permits 2 -- systemctl restart app`,
	}
	h := newHolding(cmd, p, "the lock")
	flags := cmd.Flags()
	flags.Lookup("timeout").Usage = "give up after waiting for this `time`, which may be 0 (default never)"
	shared := flags.Bool("shared", false, "hold it together with others that give --shared")
	permits := flags.Int("permits", 1, "let this `number` hold it at once; all must give the same")
	label := flags.String("label", "", "`text` by which the locks command shows this one (default host:pid)")
	cmd.MarkFlagsMutuallyExclusive("shared", "permits")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *permits < 1 {
			return usagef("--permits: give a number from 1 up")
		}
		return nil
	}
	h.acquire = func(ctx context.Context, path string) (*recipes.Grant, error) {
		type acquire = func(context.Context) (*recipes.Grant, error)
		use := func(setLabel func(string), wait, try acquire) (*recipes.Grant, error) {
			if *label != "" {
				setLabel(*label)
			}
			if h.timeout == 0 && flags.Changed("timeout") {
				return try(ctx)
			}
			return wait(ctx)
		}
		switch {
		case *shared:
			lock := recipes.NewRWLock(h.client, path)
			return use(lock.SetLabel, lock.RLock, lock.TryRLock)
		case *permits > 1:
			lock := recipes.NewSemaphore(h.client, path, *permits)
			return use(lock.SetLabel, lock.Acquire, lock.TryAcquire)
		default:
			lock := recipes.NewLock(h.client, path)
			return use(lock.SetLabel, lock.Lock, lock.TryLock)
		}
	}
	return cmd
}
