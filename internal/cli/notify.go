package cli

import (
	"io"
	"log/slog"
	"net"
	"time"
)

// A supervisor is systemd, reached at $NOTIFY_SOCKET as sd_notify(3) describes.
// With no socket there is none.
type supervisor struct {
	socket string
	log    *slog.Logger
}

// tell only logs a failure, since the member can serve without being heard.
func (s supervisor) tell(state string) {
	if s.socket == "" {
		return
	}
	if err := s.send(state); err != nil {
		s.log.Warn("cannot notify systemd", "error", err)
	}
}

func (s supervisor) send(state string) error {
	// Like systemd, Go takes a name that starts with "@" to be abstract.
	conn, err := net.DialUnix("unixgram", nil, &net.UnixAddr{Net: "unixgram", Name: s.socket})
	if err != nil {
		return err
	}
	defer conn.Close()
	if err = conn.SetWriteDeadline(time.Now().Add(5 * time.Second)); err == nil {
		_, err = io.WriteString(conn, state)
	}
	return err
}
