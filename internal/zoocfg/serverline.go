package zoocfg

import (
	"strings"

	"github.com/coordd/coordd/internal/serverline"
)

// A serverLine is a parsed server.N setting.
type serverLine struct {
	serverline.Line
	source setting
}

func isServerKey(key string) bool { return strings.HasPrefix(key, serverPrefix) }

func parseServerLine(s setting) (serverLine, error) {
	line, err := serverline.Parse(s.key, s.value)
	if err != nil {
		return serverLine{}, s.errorf("%w", err)
	}
	return serverLine{line, s}, nil
}
