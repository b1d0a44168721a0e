//go:build external

package speed_test

import (
	"cmp"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/internal/keystore/certtest"
	"github.com/coordd/coordd/test/ensemble"
)

var (
	rowPattern    = flag.String("rows", "", "a regular expression for the names of BenchmarkWide's rows")
	systemPattern = flag.String("systems", "", "the same for its systems, ZooKeeper and coordd")
)

// A row measures one feature, and gives one or more figures.
type row struct {
	name    string
	measure func(*target) []figure
	// A long row is measured once, instead of as a median.
	long bool
}

// A system starts an ensemble.
type system func(t testing.TB, voters int, options ...ensemble.Option) *ensemble.Ensemble

// setups are the kinds of ensemble, each with the rows that share it.
var setups = []struct {
	start func(*testing.B, system) *target
	rows  []row
}{
	{voters(3), []row{
		{name: "multi", measure: multis},
		{name: "children", measure: listing(100, 30, 16)},
		{name: "many-children", measure: listing(100_000, 6, 1)},
		{name: "deep", measure: deepPaths},
		{name: "acl", measure: protectedNodes},
		{name: "large", measure: largeValues},
		{name: "churn", measure: sessionChurn},
		{name: "recursive", measure: recursiveWatches},
		{name: "expiry", measure: massExpiry},
		{name: "queue", measure: hugeQueue, long: true},
		{name: "commands", measure: subtreeCommands, long: true},
		{name: "watches", measure: millionWatches, long: true},
	}},
	{withTLS, []row{{name: "tls", measure: load("90% getData over TLS", "mixed")}}},
	{voters(5), []row{{name: "five", measure: load("setData with five members", "write")}}},
	{withObservers, []row{{name: "observers", measure: load("90% getData through two observers", "mixed")}}},
}

func voters(count int) func(*testing.B, system) *target {
	return func(b *testing.B, start system) *target { return newTarget(b, start(b, count)) }
}

func withObservers(b *testing.B, start system) *target {
	t := newTarget(b, start(b, 3, ensemble.Observers(2)))
	t.addresses = t.addresses[3:]
	return t
}

func withTLS(b *testing.B, start system) *target {
	authority := certtest.SelfSigned(b, "authority")
	classPath := ensemble.ZooKeeperClassPath(b)
	for _, part := range []string{"codec", "resolver", "transport-native-unix-common"} { // ZooKeeper's manifest leaves them out.
		classPath += ":/usr/share/java/netty-" + part + ".jar"
	}
	t := newTarget(b, start(b, 3, ensemble.Unstarted(), ensemble.JVMFlags("-cp", classPath), ensemble.Config(
		"serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory", "secureClientPortAddress=127.0.0.1",
		"ssl.keyStore.location="+authority.Issue("server", "127.0.0.1").KeyStoreFile(),
		"ssl.trustStore.location="+authority.TrustStoreFile(),
	)))
	for i, m := range t.members.Members {
		t.addresses[i] = ensemble.ReserveAddr(b)
		config, err := os.ReadFile(m.ConfigFile)
		t.must(err)
		config = fmt.Appendf(config, "secureClientPort=%d\n", netip.MustParseAddrPort(t.addresses[i]).Port())
		t.must(os.WriteFile(m.ConfigFile, config, 0o600))
	}
	t.members.Start()
	t.options = append(t.options, client.WithTLS(authority.ClientConfig(authority.Issue("client"))))
	return t
}

// BenchmarkWide prints the second table of docs/performance.md.
func BenchmarkWide(b *testing.B) {
	theirs, ours := wideColumn(b, "ZooKeeper", ensemble.ZooKeeper, *warmUp), wideColumn(b, "coordd", ensemble.Coordd, 0)
	if len(theirs) == len(ours) {
		printTable(theirs, ours)
	}
	b.ReportMetric(0, "ns/op")
}

// wideColumn has a JVM compile what is common for warmUp to every three members,
// and then what is particular to each row in a run that does not count.
func wideColumn(b *testing.B, name string, start system, warmUp time.Duration) (figures []figure) {
	if !regexp.MustCompile(*systemPattern).MatchString(name) {
		return nil
	}
	wanted := regexp.MustCompile(*rowPattern)
	for _, setup := range setups {
		rows := slices.DeleteFunc(slices.Clone(setup.rows), func(r row) bool { return !wanted.MatchString(r.name) })
		if len(rows) == 0 {
			continue
		}
		t := setup.start(b, start)
		if warmUp > 0 {
			each := warmUp / 2 * time.Duration(len(t.members.Members)) / 3 // The JVMs compile on the same cores.
			t.bench("write", each, "/")
			t.bench("mixed", each, "/")
		}
		for _, r := range rows {
			if warmUp > 0 {
				rehearsal := *t
				rehearsal.rehearsing = true
				r.measure(&rehearsal)
			}
			for _, f := range r.medians(t) {
				fmt.Printf("%s, %s: %s: %v\n", name, r.name, f.title, f)
				figures = append(figures, f)
			}
		}
		t.members.Kill()
	}
	return figures
}

func (r row) medians(t *target) (medians []figure) {
	results := [][]figure{r.measure(t)}
	for !r.long && len(results) < *runs {
		results = append(results, r.measure(t))
	}
	for i := range results[0] {
		slices.SortFunc(results, func(x, y []figure) int { return cmp.Compare(x[i].value, y[i].value) })
		medians = append(medians, results[len(results)/2][i])
	}
	return medians
}
