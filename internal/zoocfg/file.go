package zoocfg

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readText returns a file as UTF-8, or as its byte-order mark says. A byte
// that does not decode becomes U+FFFD, which does no harm in a comment.
func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	}
	if err != nil {
		// A PathError would repeat the path, unquoted.
		return "", fmt.Errorf("read %q: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	// The properties library ends a continued line early at CRLF.
	return strings.ReplaceAll(string(data), "\r\n", "\n"), nil
}

func readProperties(path string) (map[string]setting, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	origin := strconv.Quote(path)
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes([]byte(text + "\n"))
	if err != nil {
		// The library's message quotes the line, which may hold a credential.
		var line int
		if _, err := fmt.Sscanf(err.Error(), "properties: Line %d:", &line); err == nil {
			origin += fmt.Sprintf(", line %d", line)
		}
		return nil, fmt.Errorf(`%s: not a setting; write key=value, and \\ for a backslash`, origin)
	}
	values := map[string]setting{}
	for _, written := range parsed.Keys() {
		// A line of no-break spaces, as pasted from a web page, is a key to the library.
		if key := canonical(written); key != "" {
			values[key] = setting{key: key, value: strings.TrimSpace(parsed.GetString(written, "")), origin: origin}
		}
	}
	return values, nil
}
