package wal

import (
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"

	"github.com/coordd/coordd/internal/consensus/volume"
	"github.com/coordd/coordd/internal/jute"
)

// reseal makes the checksums of what look like records fit, or nothing behind
// them would be reached.
func reseal(contents []byte) {
	for len(contents) >= headerBytes {
		var h header
		if unseal(contents, h.code); h.size() > int64(len(contents)) {
			return
		}
		h.bodySum = crc32.Checksum(contents[headerBytes:h.size()], castagnoli)
		seal(contents, h.code)
		contents = contents[h.size():]
	}
}

// Whatever its files hold, a log opens, and can read all that it claims to have.
func FuzzSegment(f *testing.F) {
	const marker = 0x0123456789abcdef
	var seed []byte
	for serial, h := range []header{{first: 1, index: 1, count: 2}, {first: 1, index: 2, count: 1}, {first: 2, index: 3}} {
		h.marker, h.serial, h.bodyBytes = marker, uint64(serial+1), recordAlign-headerBytes
		c := jute.Encoder(seal(nil, h.code))
		jute.Bytes(&c, &[]byte{1, 2})
		jute.Bytes(&c, &[]byte{3, 4})
		seed = append(seed, c.Buffer()...)
	}
	f.Add(seed, seal(nil, (&bookmark{marker, int64(len(seed)), 3}).code), true)
	f.Add(seed, []byte{}, false)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, contents, end []byte, fit bool) {
		if contents = append([]byte(nil), contents...); fit {
			reseal(contents)
		}
		for name, data := range map[string][]byte{(&segment{number: 1, marker: marker}).name(): contents, bookmarkName: end} {
			if err := os.WriteFile(filepath.Join(dir, name), data, volume.FileMode); err != nil {
				t.Fatal(err)
			}
		}
		log, _, err := Open(volume.OS{}, dir)
		if err != nil {
			t.Fatal(err)
		}
		defer log.Close()
		first, last := log.Bounds()
		if first > last || last-first > uint64(len(contents)) {
			t.Fatalf("it claims the entries from %d to %d", first, last)
		}
		for index := first; index <= last && last > 0; index++ {
			if _, err := log.Read(index); err != nil {
				t.Fatalf("entry %d of %d to %d: %v", index, first, last, err)
			}
		}
	})
}
