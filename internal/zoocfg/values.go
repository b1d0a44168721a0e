package zoocfg

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// get returns a key's setting, unless it is missing or empty.
func (r *resolver) get(key string) (setting, bool) {
	s := r.values[key]
	return s, s.value != ""
}

// integer returns zero and false if the key is unset or wrong.
func (r *resolver) integer(key string, least, most int64) (int64, bool) {
	s, ok := r.get(key)
	if !ok {
		return 0, false
	}
	// ZooKeeper's manual gives jute.maxbuffer in hexadecimal.
	digits, base := s.value, 10
	if hex, ok := strings.CutPrefix(strings.ToLower(digits), "0x"); ok {
		digits, base = hex, 16
	}
	n, err := strconv.ParseInt(digits, base, 64)
	switch {
	case err != nil:
		r.fail(s.errorf("%q is not a whole number; write only digits, with no unit, quotes or comment", s.value))
	case n < least || n > most:
		r.fail(s.errorf("%d is out of range; give a number from %d to %d", n, least, most))
	default:
		return n, true
	}
	return 0, false
}

func (r *resolver) millis(key string, least int64) (time.Duration, bool) {
	n, ok := r.integer(key, least, math.MaxInt32)
	return time.Duration(n) * time.Millisecond, ok
}

func (r *resolver) boolean(key string, unset bool) bool {
	switch s := r.values[key]; strings.ToLower(s.value) {
	case "true":
		return true
	case "false":
		return false
	case "":
	default:
		r.fail(s.errorf("%q is not a boolean; write true or false", s.value))
	}
	return unset
}

// shellSyntax finds what a shell would interpret and a properties file does not.
var shellSyntax = regexp.MustCompile(`^["'~]|\s[#;]|\$[{A-Z]`)

// path guards against starting empty in a directory that nobody meant.
func (r *resolver) path(key string) string {
	s := r.values[key]
	switch {
	case s.inFile() && strings.ContainsFunc(s.value, isNotText):
		r.fail(s.errorf(`%q is not a readable path; save the file as UTF-8, and write \\ for a backslash`, s.value))
		return ""
	case s.inFile() && shellSyntax.MatchString(s.value):
		r.warn(s.errorf("%q is taken literally, as in ZooKeeper; remove any quotes, comment, ~ or variable", s.value))
	}
	return s.value
}

func isNotText(c rune) bool { return c == unicode.ReplacementChar || unicode.IsControl(c) }

func splitList(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }
