//go:build external

package security_test

import (
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/ensemble/zktest"
)

// testEnsemble has the stock clients meet quotas, reconfig and read-only mode.
// The Go client's own tests do that for it.
func (s suite) testEnsemble(t *testing.T) {
	s.probes = slices.DeleteFunc(slices.Clone(s.probes), func(p probe) bool { return p.name == "Go" })
	e := s.prepare(t, 2, "enforceQuota=true", "reconfigEnabled=true", "readonlymode.enabled=true", "localSessionsEnabled=true",
		"localSessionsUpgradingEnabled=true", "DigestAuthenticationProvider.superDigest="+strings.TrimPrefix(daveID, "digest:"))
	e.Start()
	t.Run("quotas", func(t *testing.T) { s.testQuotas(t, e.Leader()) })
	t.Run("reconfig", func(t *testing.T) { s.testReconfig(t, e.Leader()) })
	e.Members[1].Kill()
	t.Run("read-only mode", func(t *testing.T) { s.testReadOnly(t, e.Members[0]) })
}

// refusals has what each client makes of one error code.
type refusals map[string]string

func (r refusals) by(p probe) string { return refused + ": " + r[p.name] }

func (s suite) testQuotas(t *testing.T, m *ensemble.Member) {
	// kazoo 2.8 does not know the code, and closes its connection.
	exceeded := refusals{"Java": "QUOTAEXCEEDED", "Curator": "QUOTAEXCEEDED", "kazoo": "ConnectionClosedError", "C": "-125"}
	operator, l := zktest.Connect(t, m.Addr), login{address: m.Addr, digest: dave}
	for _, p := range s.probes {
		path := "/" + p.name
		operator.MustCreate(path, "", 0)
		operator.MustCreate("/zookeeper/quota"+path, "", 0)
		operator.MustCreate("/zookeeper/quota"+path+"/zookeeper_limits", "count=-1,bytes=-1=;countHardLimit=2", 0)
		operator.MustCreate("/zookeeper/quota"+path+"/zookeeper_stats", "count=0,bytes=0", 0)
		expect(t, p, l, "create="+path+"/within", daveID)
		expect(t, p, l, "create="+path+"/beyond", exceeded.by(p))
	}
}

func (s suite) testReconfig(t *testing.T, m *ensemble.Member) {
	outdated := refusals{"Java": "BADVERSION", "Curator": "BADVERSION", "kazoo": "BadVersionError", "C": "-103"}
	reader, root := zktest.Connect(t, m.Addr), login{address: m.Addr, digest: dave}
	for i, p := range s.probes {
		_, electionPort, err := net.SplitHostPort(ensemble.ReserveAddr(t))
		must(t, err)
		members, _ := reader.MustGet("/zookeeper/config")
		version, err := strconv.ParseInt(regexp.MustCompile(`version=(\w+)`).FindStringSubmatch(members)[1], 16, 64)
		must(t, err)
		join := fmt.Sprintf("join=server.%d=%s:%s:observer;%s\tversion=%d", 10+i, ensemble.ReserveAddr(t), electionPort, ensemble.ReserveAddr(t), version)
		expect(t, p, login{address: m.Addr}, join, denied)
		expect(t, p, root, join, listed)
		expect(t, p, root, join, outdated.by(p))
	}
}

func (s suite) testReadOnly(t *testing.T, m *ensemble.Member) {
	notReadOnly := refusals{"Java": "NOTREADONLY", "Curator": "NOTREADONLY", "kazoo": "NotReadOnlyCallError", "C": "-119"}
	ensemble.Eventually(t, "the member is read-only", func() bool {
		reply, _ := ensemble.FourLetterWord(m.Addr, "isro")
		return reply == "ro"
	})
	l := login{address: m.Addr, readOnly: true}
	for _, p := range s.probes {
		expect(t, p, l, "read=/"+p.name, allowed)
		expect(t, p, l, "create=/new", notReadOnly.by(p))
	}
}
