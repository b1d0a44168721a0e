package zoocfg

import (
	"fmt"
	"math"
	"strings"
)

// unknownKey describes a key that no rule covers. It is dangerous if it is
// a near miss of one that must not go unnoticed.
func unknownKey(s setting) (dangerous bool, err error) {
	var (
		nearest  string
		fullName string // of which s.key is the last part, such as superDigest
		guarded  bool
		least    = math.MaxInt
	)
	for _, r := range rules {
		for pattern := range strings.FieldsSeq(r.keys) {
			if fullName == "" && strings.HasSuffix(pattern, "."+s.key) {
				fullName = pattern
			}
			if d := editDistance(letters(stem(s.key, pattern)), letters(pattern)); d < least {
				nearest, guarded, least = pattern, r.vital || r.treatment == refused, d
			}
		}
	}
	// A short key is within two slips of too many unrelated words.
	length, slips := len(letters(nearest)), 2
	if length < 7 {
		slips = 1
	}
	switch {
	case least <= max(slips, length/3):
		return guarded && least <= slips, s.errorf("unknown; did you mean %s?", nearest)
	case fullName != "":
		return false, s.errorf("unknown; did you mean %s?", fullName)
	case s.value == "" && s.inFile():
		// A word alone on its line may be a secret in the wrong file.
		return false, fmt.Errorf("%s: the line that starts with %.6q sets nothing; correct or remove it", s.origin, s.key)
	}
	return false, s.errorf("unknown; correct or remove it")
}

// stem returns the part of key to compare with pattern. For a family such
// as server.* that leaves out the ending, with or without its dot.
func stem(key, pattern string) string {
	if !strings.HasSuffix(pattern, ".*") {
		return key
	}
	parts := strings.Split(key, ".")
	parts = parts[:min(len(parts), strings.Count(pattern, "."))]
	return strings.TrimRight(strings.Join(parts, "."), "0123456789")
}

var punctuation = strings.NewReplacer(".", "", "_", "", "-", "", "*", "")

// letters makes DATA_DIR and dataDir the same word.
func letters(key string) string { return punctuation.Replace(strings.ToLower(key)) }

// editDistance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func editDistance(a, b string) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			cost := 1
			if a[i] == b[j] {
				cost = 0
			}
			row[j+1] = min(last[j+1]+1, row[j]+1, last[j]+cost)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}
