package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// steers reports whether a character can command a terminal, or move the text
// around it.
func steers(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// escape makes a name or a value safe to print within a line: what could steer
// a terminal, and what is not UTF-8, is written as in a Go string.
func escape(text string) string { return escapeBut(text, "") }

// escapeLines is escape for text that may have lines and tabs of its own.
func escapeLines(text string) string { return escapeBut(text, "\n\t") }

func escapeBut(text, kept string) string {
	var out strings.Builder
	out.Grow(len(text))
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if r == utf8.RuneError && size == 1 || steers(r) && !strings.ContainsRune(kept, r) {
			char = strings.Trim(strconv.QuoteToASCII(char), `"`)
		}
		out.WriteString(char)
		text = text[size:]
	}
	return out.String()
}

// printJSON writes a value as one line that is safe for a terminal. Bytes
// belong in a jsonData, since a JSON string holds only UTF-8.
func printJSON(w io.Writer, value any) error {
	line, err := marshal(value)
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}

func marshal(value any) ([]byte, error) {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	// The encoder has dealt only with the characters below a space.
	safe := make([]byte, 0, plain.Len())
	for _, r := range strings.TrimSuffix(plain.String(), "\n") {
		if steers(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe, nil
}

// jsonData is a node's data in JSON, without loss: "data" is a string if the
// bytes are text and null if there are none, or else "data_base64" has them.
type jsonData struct {
	Text   **string `json:"data,omitempty"`
	Base64 []byte   `json:"data_base64,omitempty"`
}

func dataAsJSON(data []byte) jsonData {
	switch {
	case data == nil:
		return jsonData{Text: new(*string)}
	case utf8.Valid(data) && !bytes.Contains(data, []byte{0}):
		return jsonData{Text: new(new(string(data)))}
	default:
		return jsonData{Base64: data}
	}
}

// isTerminal takes one of a Process's streams.
func isTerminal(stream any) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}
