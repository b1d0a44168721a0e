package ensemble

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coordd/coordd/internal/consensus/diskfault"
)

// Member is one server of an Ensemble. Its addresses and files stay the same
// across restarts.
type Member struct {
	*Process

	// ID is the number in its myid file.
	ID int
	// Addr is the host:port for clients, and PeerAddr that for other members.
	Addr, PeerAddr string
	// DataDir is the dataDir named in ConfigFile.
	DataDir string
	// ConfigFile is the path of its zoo.cfg.
	ConfigFile string
	// Observer is set if it does not vote.
	Observer bool
	// Disk is nil without the option FaultyDisks.
	Disk *diskfault.Disk

	electionPort int
}

// Mode asks the member for its mode.
func (m *Member) Mode() Mode { return ModeOf(m.Addr) }

// WaitServing waits until the member accepts sessions.
func (m *Member) WaitServing() {
	m.t.Helper()
	m.WaitUntil("serves", func() bool { return m.Mode() != NotServing })
}

// Wipe leaves nothing but myid in the data directory, as after replacing the
// disk. The member must not be running.
func (m *Member) Wipe() {
	m.t.Helper()
	if m.Running() {
		m.t.Fatalf("%s: cannot be wiped while it runs", m.name)
	}
	if m.Disk != nil {
		must(m.t, m.Disk.Forget())
	}
	must(m.t, os.RemoveAll(m.DataDir))
	must(m.t, os.Mkdir(m.DataDir, 0o700))
	must(m.t, os.WriteFile(filepath.Join(m.DataDir, "myid"), fmt.Appendln(nil, m.ID), 0o600))
}

func (m *Member) role() string {
	if m.Observer {
		return "observer"
	}
	return "participant"
}

// config returns the text of the member's zoo.cfg.
func (m *Member) config(servers, extra []string) string {
	host, port, err := net.SplitHostPort(m.Addr)
	must(m.t, err)
	own := []string{
		"tickTime=2000",
		"initLimit=10",
		"syncLimit=5",
		"dataDir=" + m.DataDir,
		"clientPortAddress=" + host,
		"clientPort=" + port,
		"maxClientCnxns=0", // Every client of a test comes from the same address.
		"4lw.commands.whitelist=*",
		"admin.enableServer=false",
	}
	if m.Observer {
		own = append(own, "peerType=observer")
	}
	return strings.Join(slices.Concat(own, servers, extra), "\n") + "\n"
}
