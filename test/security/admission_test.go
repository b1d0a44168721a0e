//go:build external

package security_test

import (
	"testing"

	"github.com/coordd/coordd/test/ensemble/zktest"
)

const (
	dave   = "dave:secret"
	daveID = "digest:dave:gmWayIzh3DQj4khzmLQGkTHw2es="
)

func (s suite) testRequiredDigest(t *testing.T) {
	m := s.start(t, "enforce.auth.enabled=true", "enforce.auth.schemes=digest")
	s.expectIdentity(t, login{address: m.Addr, digest: dave}, daveID)
	s.expectRead(t, login{address: m.Addr}, "/", refused)
}

func (s suite) testConnectionLimit(t *testing.T) {
	m := s.start(t, "maxClientCnxns=2")
	first, _ := zktest.Connect(t, m.Addr), zktest.Connect(t, m.Addr)
	s.expectRead(t, login{address: m.Addr}, "/", refused)
	first.Close()
	for _, p := range s.probes {
		m.WaitUntil("has room for "+p.name, func() bool { return p.run(t, login{address: m.Addr}, "read=/") == allowed })
	}
}
