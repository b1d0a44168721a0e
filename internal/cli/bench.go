package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/internal/bench"
)

const benchRow = "%-8v %8v %9v %10v %9v %9v %9v %9v\n"

func benchCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench WORKLOAD...",
		Short: "Measure a running coordd or ZooKeeper ensemble",
		Long: `Load an ensemble as hard as it will go, check every reply, and report the rate
and the latencies. Its other clients will feel that. Each workload runs below a
new node, which it removes afterwards.

Workloads:
  all      each of these in turn`,
		Example: `  coordd bench all
  coordd bench write read --sessions 120 --in-flight 1 --warm-up 20s --json`,
		Args:      cobra.MatchAll(arguments(1, "WORKLOAD..."), cobra.OnlyValidArgs),
		ValidArgs: []string{"all"},
	}
	for _, w := range bench.Workloads {
		cmd.Long += fmt.Sprintf("\n  %-8s %s", w.Name, w.Summary)
		cmd.ValidArgs = append(cmd.ValidArgs, w.Name)
	}
	t := newTask(cmd, p)
	cmd.ValidArgsFunction = nil
	o := bench.Options{Connect: t.connection.openSpread}
	flags := cmd.Flags()
	flags.IntVar(&o.Sessions, "sessions", 30, "`number` of sessions, spread evenly over the servers")
	flags.IntVar(&o.InFlight, "in-flight", 64, "`number` of requests that each keeps under way")
	flags.IntVar(&o.ValueBytes, "size", 100, "`bytes` in a value")
	flags.IntVar(&o.Nodes, "nodes", 100_000, "largest `number` of nodes to create")
	flags.DurationVar(&o.Duration, "duration", 5*time.Second, "`time` for which to measure each workload")
	flags.DurationVar(&o.WarmUp, "warm-up", time.Second, "`time` for which to run it before that")
	flags.StringVar(&o.Under, "under", "/", "`path` of the node to work below")
	flags.BoolVar(&o.Keep, "keep", false, "leave the nodes in the tree")
	t.offerJSON(cmd)
	cmd.RunE = func(_ *cobra.Command, names []string) (err error) {
		if o.Under, err = t.path(o.Under); err != nil {
			return err
		}
		if err := checkBench(o); err != nil {
			return err
		}
		heading := fmt.Sprintf(benchRow, "WORKLOAD", "SESSIONS", "IN FLIGHT", "OPS/S", "P50 MS", "P99 MS", "P99.9 MS", "MAX MS")
		for _, w := range bench.Workloads {
			if !slices.Contains(names, w.Name) && !slices.Contains(names, "all") {
				continue
			}
			o.Completed = new(atomic.Int64)
			stop := showCount(p, w.Name, o.Completed)
			r, err := bench.Run(cmd.Context(), w, o)
			if stop(); err != nil {
				return fmt.Errorf("%s: %w", w.Name, err)
			}
			if ms := func(n float64) string { return fmt.Sprintf("%.2f", n) }; t.json {
				err = printJSON(p.Stdout, r)
			} else {
				_, err = fmt.Fprintf(p.Stdout, heading+benchRow, w.Name, r.Sessions, r.InFlight, int64(r.PerSecond), ms(r.P50), ms(r.P99), ms(r.P999), ms(r.Max))
			}
			if heading = ""; err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

func checkBench(o bench.Options) error {
	const mostBytesInFlight = 4 << 30
	err := cmp.Or(
		within("--sessions", o.Sessions, 1, 10_000), within("--in-flight", o.InFlight, 1, 10_000),
		within("--size", o.ValueBytes, 0, 1<<30), within("--nodes", o.Nodes, 1, 1<<30),
		within("--duration", o.Duration, time.Millisecond, 24*time.Hour), within("--warm-up", o.WarmUp, 0, 24*time.Hour),
	)
	if err == nil && int64(o.Sessions*o.InFlight)*int64(o.ValueBytes+256) > mostBytesInFlight {
		return usagef("that would keep over 4 GiB under way; lower --sessions, --in-flight or --size")
	}
	return err
}

// openSpread starts a session with only one of the servers, taken in turn.
func (c *connection) openSpread(ctx context.Context, n int) (*client.Client, error) {
	hosts, chroot, _ := strings.Cut(c.setting("server").text, "/")
	servers := strings.Fields(strings.ReplaceAll(hosts, ",", " "))
	if len(servers) < 2 {
		return c.open(ctx)
	}
	return c.openAt(ctx, servers[n%len(servers)]+"/"+chroot)
}

// showCount keeps a line on a terminal up to date, until it is stopped.
func showCount(p Process, label string, count *atomic.Int64) (stop func()) {
	if !isTerminal(p.Stderr) {
		return func() {}
	}
	bar := progressbar.NewOptions(-1, progressbar.OptionSetWriter(p.Stderr), progressbar.OptionSetDescription(label),
		progressbar.OptionShowCount(), progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
	done := make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() {
		defer bar.Close()
		for {
			select {
			case <-time.After(200 * time.Millisecond):
				_ = bar.Set64(count.Load()) // The measurement does not depend on it.
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		showing.Wait()
	}
}
