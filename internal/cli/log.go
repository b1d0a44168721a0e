package cli

import (
	"cmp"
	"io"
	"log/slog"
)

func newLogger(w io.Writer, level, format given) (*slog.Logger, error) {
	var least slog.Level
	if least.UnmarshalText([]byte(cmp.Or(level.text, "info"))) != nil {
		return nil, usagef("%s: %q is not a level; give debug, info, warn or error", level.origin, level.text)
	}
	opts := &slog.HandlerOptions{Level: least}
	switch format.text {
	case "", "text":
		return slog.New(slog.NewTextHandler(w, opts)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, opts)), nil
	}
	return nil, usagef("%s: %q is not a format; give text or json", format.origin, format.text)
}
