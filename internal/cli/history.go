package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/peterh/liner"
)

// A history is the lines typed into shells. Each is appended to the file at
// once, so that shells that run side by side, or are killed, lose none.
type history struct {
	p      Process
	editor *liner.State
	path   string // empty for no file
}

func openHistory(p Process, editor *liner.State) *history {
	h := &history{p: p, editor: editor, path: p.Getenv("COORDD_HISTORY")}
	if home := p.Getenv("HOME"); h.path == "" && home != "" {
		h.path = filepath.Join(home, ".coordd_history")
	}
	text, _ := os.ReadFile(h.path) // If that is a fault, adding a line will say so.
	for line := range strings.Lines(string(text)) {
		h.remember(line)
	}
	return h
}

// remember leaves out what the editor would echo raw.
func (h *history) remember(line string) bool {
	line = strings.TrimRight(line, "\r\n")
	fit := line != "" && escape(line) == line
	if fit {
		h.editor.AppendHistory(line)
	}
	return fit
}

func (h *history) add(line string) {
	// A digest identity holds a password's hash, or by mistake the password.
	if !h.remember(line) || h.path == "" || strings.HasPrefix(line, " ") || strings.Contains(line, "digest") {
		return
	}
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		defer file.Close()
		_, err = fmt.Fprintln(file, line)
	}
	if err != nil {
		Report(h.p.Stderr, fmt.Errorf("history is not being saved: %w", err))
		h.path = ""
	}
}
