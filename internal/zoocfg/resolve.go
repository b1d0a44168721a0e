package zoocfg

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/coordd/coordd/internal/keystore"
	"github.com/coordd/coordd/server"
)

// Result is what a set of Settings comes to.
type Result struct {
	// Config has the defaults filled in, so that it can be shown as it is.
	// Its Logger is left to the caller.
	Config server.Config
	// Warnings describe settings that may not do what their author meant.
	Warnings []string
	// Ignored lists the ZooKeeper keys that were given and have no effect.
	Ignored []string
	// Audit says that the caller is to give Config an audit log.
	Audit bool

	stores []*keystore.Stores
}

// SetLogger gives the Config and its key stores their log.
func (r *Result) SetLogger(logger *slog.Logger) {
	r.Config.Logger = logger
	for _, stores := range r.stores {
		stores.Logger = logger
	}
}

// A resolver fills in a Result. It goes on after an error, so that one run
// reports all that is wrong with a file.
type resolver struct {
	Settings
	Result
	errs []error
}

func (r *resolver) fail(err error) { r.errs = append(r.errs, err) }
func (r *resolver) warn(err error) { r.Warnings = append(r.Warnings, err.Error()) }

// Resolve checks the settings and reads the files that they name. The error
// has a line for each fault. Neither it nor a warning holds a credential.
func (s *Settings) Resolve() (Result, error) {
	r := resolver{Settings: *s}
	r.values = maps.Clone(s.values)
	r.mergeDynamicFile()
	r.screen()
	// A misspelt or refused key would come back below as a missing one.
	if len(r.errs) == 0 {
		r.storage()
		r.network()
		r.sessionTimeouts()
		r.limits()
		r.access()
		r.encryption()
		r.authentication()
		r.adminServer()
	}
	if len(r.errs) > 0 {
		return Result{}, errors.Join(r.errs...)
	}
	return r.Result, nil
}

func (r *resolver) storage() {
	if r.file != "" && r.values[keyDataDir].value == "" {
		r.fail(fmt.Errorf("%q: dataDir is not set; add a line such as dataDir=/var/lib/coordd, or give --data-dir", r.file))
	}
	r.Config.DataDir = cmp.Or(r.path(keyDataDir), server.DefaultDataDir)
	r.Config.LogDir = cmp.Or(r.path("dataLogDir"), r.Config.DataDir)

	// ZooKeeper's limit is a backstop, 4 GiB by default and off at zero or
	// less, where ours is the usual trigger. So it can only lower ours.
	r.Config.SnapshotBytes = server.DefaultSnapshotBytes
	if kib, _ := r.integer("snapSizeLimitInKb", math.MinInt64, math.MaxInt64); kib > 0 {
		r.Config.SnapshotBytes = min(kib, server.DefaultSnapshotBytes>>10) << 10
	}
	sweep, _ := r.millis("znode.container.checkIntervalMs", 1)
	r.Config.ContainerSweep = cmp.Or(sweep, server.DefaultContainerSweep)
}

func (r *resolver) sessionTimeouts() {
	const (
		zooKeeperTick = 3 * time.Second
		longest       = math.MaxInt32 * time.Millisecond // what the handshake can carry
	)
	tick, _ := r.millis("tickTime", 1)
	if r.file != "" {
		tick = cmp.Or(tick, zooKeeperTick)
	}
	low, high := r.sessionBound("minSessionTimeout"), r.sessionBound("maxSessionTimeout")
	if tick != 0 {
		low, high = cmp.Or(low, min(2*tick, longest)), cmp.Or(high, min(20*tick, longest))
	}
	high = cmp.Or(high, max(server.DefaultMaxSessionTimeout, low))
	low = cmp.Or(low, min(server.DefaultMinSessionTimeout, high))
	if low > high {
		r.fail(cmp.Or(r.values["minSessionTimeout"], r.values["maxSessionTimeout"]).errorf(
			"session timeouts would run from %d ms down to %d ms; lower minSessionTimeout or raise maxSessionTimeout",
			low.Milliseconds(), high.Milliseconds()))
	}
	r.Config.MinSessionTimeout, r.Config.MaxSessionTimeout = low, high
}

// sessionBound returns zero for the default, which ZooKeeper also writes as -1.
func (r *resolver) sessionBound(key string) time.Duration {
	bound, ok := r.millis(key, -1)
	if !ok || bound < 0 {
		return 0
	}
	return max(bound, time.Millisecond)
}

func (r *resolver) limits() {
	perIP, _ := r.integer("maxClientCnxns", -1, math.MaxInt32)
	r.Config.MaxConnectionsPerIP = max(int(perIP), 0)
	size, _ := r.integer("jute.maxbuffer", 1, server.RequestBytesLimit)
	r.Config.MaxRequestBytes = cmp.Or(int(size), server.DefaultMaxRequestBytes)
	r.Config.MaxConnections = int(r.limit("maxCnxns", math.MaxInt32, server.DefaultMaxConnections))
	r.Config.MaxSessions = r.limit("maxSessions", math.MaxInt32, server.DefaultMaxSessions)
	r.Config.MaxWatches = int(r.limit("maxWatches", math.MaxInt32, server.DefaultMaxWatches))
	r.Config.MaxTreeBytes = r.limit("maxTreeBytes", math.MaxInt64, server.DefaultMaxTreeBytes)
	r.Config.MaxBacklogBytes = r.limit("maxBacklogBytes", math.MaxInt64, server.DefaultMaxBacklogBytes)
	r.Config.WatchHistoryBytes = int(r.limit("watchHistoryBytes", server.WatchHistoryBytesLimit, server.DefaultWatchHistoryBytes))
	r.Config.EnforceQuota = r.boolean("enforceQuota", false)
	r.Config.ReadOnlyMode = r.boolean("readonlymode.enabled", false)
	r.Config.Reconfig = r.boolean("reconfigEnabled", false)
	r.Config.DisableTTL = !r.boolean("extendedTypesEnabled", true)
}

// limit takes zero, which is how ZooKeeper's maxCnxns says "unset", for the default.
func (r *resolver) limit(key string, most, unset int64) int64 {
	n, _ := r.integer(key, 0, most)
	return cmp.Or(n, unset)
}

func sorted(values map[string]setting) []setting {
	return slices.SortedFunc(maps.Values(values), func(a, b setting) int { return strings.Compare(a.key, b.key) })
}
