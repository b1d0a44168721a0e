//go:build external

package differential

import (
	"errors"
	"flag"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/znode"
)

var (
	selfCheck = flag.Bool("self", false, "put a second ZooKeeper in coordd's place, to check the tests themselves")
	history   = flag.Int("history", 12, "how many earlier steps to print with a difference")
)

const (
	members         = 3
	superCredential = "super:secret"
)

// settings is what a test may choose about both services.
type settings struct {
	minTimeoutMillis, maxTimeoutMillis, sweepMillis int32
}

// timeless keeps the services from doing anything by the clock during a run.
var timeless = settings{minTimeoutMillis: 3_600_000, maxTimeoutMillis: 7_200_000, sweepMillis: 86_400_000}

func (s settings) options(extraConfig []string) []ensemble.Option {
	sweep := fmt.Sprint("znode.container.checkIntervalMs=", s.sweepMillis)
	return []ensemble.Option{
		ensemble.Config(sweep, "extendedTypesEnabled=true", "enforceQuota=true",
			"DigestAuthenticationProvider.superDigest="+znode.Digest(superCredential).ID,
			fmt.Sprint("minSessionTimeout=", s.minTimeoutMillis),
			fmt.Sprint("maxSessionTimeout=", s.maxTimeoutMillis)),
		ensemble.Config(extraConfig...),
		// ZooKeeper takes the sweep only as a property. The rest saves time.
		ensemble.JVMFlags("-D"+sweep, "-Dzookeeper.forceSync=no", "-XX:TieredStopAtLevel=1"),
	}
}

// A pair is ZooKeeper and coordd, which have taken the same steps.
type pair struct {
	zookeeper, coordd *side
	steps             int
	recent            []taken
}

type taken struct {
	step step
	seen []observation
}

// newPair starts both services afresh. Only coordd gets coorddConfig.
func newPair(t *testing.T, s settings, coorddConfig ...string) *pair {
	t.Helper()
	p := &pair{zookeeper: newSide(t, ensemble.ZooKeeper(t, 1, s.options(nil)...))}
	if *selfCheck {
		p.coordd = newSide(t, ensemble.ZooKeeper(t, 1, s.options(coorddConfig)...))
	} else {
		p.coordd = newSide(t, ensemble.Coordd(t, members, s.options(coorddConfig)...))
	}
	return p
}

func newSide(t *testing.T, e *ensemble.Ensemble) *side {
	s := &side{addrs: e.Addrs()}
	t.Cleanup(func() {
		for i := range s.clients {
			s.hangUp(i)
		}
	})
	return s
}

var errDifferent = errors.New("coordd differs from ZooKeeper")

// play takes a step on both sides and returns what they agree it caused.
func (p *pair) play(st step) ([]observation, error) {
	p.steps++
	want, err := p.zookeeper.play(st)
	if err != nil {
		return nil, fmt.Errorf("step %d: ZooKeeper: %w\n%s", p.steps, err, p.report(st, want, nil))
	}
	got, err := p.coordd.play(st)
	if err != nil {
		return nil, fmt.Errorf("step %d: coordd: %w\n%s", p.steps, err, p.report(st, want, got))
	}
	if !same(want, got) {
		return nil, fmt.Errorf("step %d: %w\n%s", p.steps, errDifferent, p.report(st, want, got))
	}
	p.recent = append(p.recent, taken{st, want})
	p.recent = p.recent[max(0, len(p.recent)-*history):]
	return want, nil
}

// same tells nil data from empty, as slices.Equal would not.
func same(a, b []observation) bool { return reflect.DeepEqual(a, b) }

// report prints the recent steps and then st, with a mark on each observation
// that the other side does not have in the same place.
func (p *pair) report(st step, want, got []observation) string {
	var b strings.Builder
	list := func(title string, seen, other []observation) {
		b.WriteString(title + "\n")
		for i, o := range seen {
			if i >= len(other) || !same(seen[i:i+1], other[i:i+1]) {
				fmt.Fprintf(&b, "  ! %s\n", describe(o))
			} else if !o.isSettling() {
				fmt.Fprintf(&b, "    %s\n", describe(o))
			}
		}
	}
	for _, earlier := range p.recent {
		list(describe(earlier.step), earlier.seen, earlier.seen)
	}
	b.WriteString("\nThe last step: " + describe(st) + "\n")
	list("ZooKeeper:", want, got)
	list("coordd:", got, want)
	return b.String()
}

// describe prints a value without its zero fields, and with nil apart from empty.
func describe(value any) string {
	const longest = 80
	v := reflect.Indirect(reflect.ValueOf(value))
	var parts []string
	switch v.Kind() {
	case reflect.Struct:
		for field, content := range v.Fields() {
			switch {
			case content.IsZero() && field.Name != "Client":
			case field.Anonymous:
				parts = append(parts, strings.TrimSuffix(describe(content.Interface())[1:], "}"))
			default:
				parts = append(parts, field.Name+":"+describe(content.Interface()))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	case reflect.Slice:
		if data, ok := value.([]byte); ok {
			return describe(string(data))
		}
		for _, item := range v.Seq2() {
			parts = append(parts, describe(item.Interface()))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.String:
		if v.Len() > longest {
			return fmt.Sprintf("%+q...(%d bytes)", v.String()[:longest], v.Len())
		}
		return fmt.Sprintf("%+q", value)
	default:
		return fmt.Sprint(value)
	}
}
