package admin

import (
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
)

func (q *inquiry) configuration() {
	s := q.source.Settings()
	s.list(func(key, field string, value any) {
		if q.printf("%s=%v\n", key, value); field != "" {
			q.fields[field] = value
		}
	})
	for _, m := range s.Members {
		if m.ID == s.ID {
			_, port, _ := net.SplitHostPort(m.Address)
			peerType := map[bool]int{false: 0, true: 1}[m.Observer]
			q.printf("electionPort=%d\nquorumPort=%s\npeerType=%d\n", m.ElectionPort, port, peerType)
			q.printf("membership: \n%s", q.source.Membership(q.asker))
		}
	}
}

// initialConfiguration has the settings in force, where ZooKeeper gives its
// whole file, passwords included.
func (q *inquiry) initialConfiguration() {
	s := q.source.Settings()
	s.list(func(key, field string, value any) {
		if field != "" {
			q.printf("%s=%v\n", key, value)
		}
	})
	for _, m := range s.Configured {
		q.printf("%v\n", m)
	}
	q.fields["initial_configuration"] = q.text.String()
}

// list gives each line of "conf". A measurement has no field.
func (s *Settings) list(add func(key, field string, value any)) {
	add("clientPort", "client_port", s.ClientPort)
	add("secureClientPort", "secure_client_port", s.SecurePort)
	add("dataDir", "data_dir", s.DataDir)
	add("dataDirSize", "", sizeOf(s.DataDir))
	add("dataLogDir", "data_log_dir", s.LogDir)
	add("dataLogSize", "", sizeOf(s.LogDir))
	// Tools expect a tick, and this is the one that would give the same minimum.
	add("tickTime", "tick_time", s.MinSessionTimeout.Milliseconds()/2)
	add("maxClientCnxns", "max_client_cnxns", s.MaxConnectionsPerIP)
	add("minSessionTimeout", "min_session_timeout", s.MinSessionTimeout.Milliseconds())
	add("maxSessionTimeout", "max_session_timeout", s.MaxSessionTimeout.Milliseconds())
	add("clientPortListenBacklog", "client_port_listen_backlog", -1) // The system's default.
	add("serverId", "server_id", s.ID)
}

func (q *inquiry) directories() {
	s := q.source.Settings()
	data, log := sizeOf(s.DataDir), sizeOf(s.LogDir)
	q.printf("datadir_size: %d\nlogdir_size: %d\n", data, log)
	q.fields["datadir_size"], q.fields["logdir_size"] = data, log
}

// sizeOf leaves out the files that go while it looks.
func sizeOf(dir string) (bytes int64) {
	_ = filepath.Walk(dir+string(filepath.Separator), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}

// environment leaves out the user and the paths that ZooKeeper tells anyone who asks.
func (q *inquiry) environment() {
	host, _ := os.Hostname() // Empty will do.
	q.printf("Environment:\n")
	for _, pair := range [][2]string{
		{"zookeeper.version", q.source.Settings().Version}, {"host.name", host},
		{"os.name", runtime.GOOS}, {"os.arch", runtime.GOARCH}, {"go.version", runtime.Version()},
	} {
		q.printf("%s=%s\n", pair[0], pair[1])
		q.fields[pair[0]] = pair[1]
	}
}
