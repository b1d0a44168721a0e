package wal_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/coordd/coordd/internal/consensus/diskfault"
	"github.com/coordd/coordd/internal/consensus/volume"
	"github.com/coordd/coordd/internal/consensus/wal"
	"github.com/coordd/coordd/internal/jute"
)

const segmentBytes = 4 << 10

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A model is what a log should hold.
type model map[uint64]string

func contents(t testing.TB, log *wal.Log) model {
	t.Helper()
	held := model{}
	for index, last := log.Bounds(); index <= last && last > 0; index++ {
		entry, err := log.Read(index)
		must(t, err)
		held[index] = string(entry)
	}
	return held
}

func store(log *wal.Log, index uint64, entries ...string) error {
	return log.Append(index, len(entries), func(c *jute.Codec, nth int) { jute.Fixed(c, []byte(entries[nth])) })
}

// change tries a random change, and returns what the log holds if it is made.
func change(random *rand.Rand, log *wal.Log, before model) (model, error) {
	after := maps.Clone(before)
	first, last := log.Bounds()
	if last > 0 && random.IntN(5) == 0 {
		if cut := first + random.Uint64N(last-first+1); random.IntN(2) == 0 {
			first = cut + 1
		} else {
			last = cut - 1
		}
		maps.DeleteFunc(after, func(index uint64, _ string) bool { return index < first || index > last })
		return after, log.Keep(first, last)
	}
	if last == 0 {
		last = random.Uint64N(50)
	}
	entries := make([]string, 1+random.IntN(3))
	for i := range entries {
		// Runs of zeros in the data must not pass for sectors that were never written.
		entries[i] = fmt.Sprint(random.Uint64(), string(bytes.Repeat([]byte{byte(random.IntN(2) * 0x5a)}, random.IntN(1200))))
		after[last+1+uint64(i)] = entries[i]
	}
	return after, store(log, last+1, entries...)
}

// mortal is a Volume whose process dies at one of its syncs.
type mortal struct {
	volume.Volume
	syncsLeft *int
}

var errDied = errors.New("died")

func (m mortal) OpenFile(path string, flag int) (volume.File, error) {
	file, err := m.Volume.OpenFile(path, flag)
	return mortalFile{file, m.syncsLeft}, err
}

type mortalFile struct {
	volume.File
	syncsLeft *int
}

func (f mortalFile) Sync() error {
	if *f.syncsLeft--; *f.syncsLeft < 0 {
		return errDied
	}
	return f.File.Sync()
}

func TestCrashAtAnySyncKeepsAllThatWasSyncedAndIsNeverTakenForDamage(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		disk, dir := diskfault.New(t.TempDir()), t.TempDir()
		synced, attempted := model{}, model{}
		for crash := range 60 {
			mounted, err := disk.Mount()
			must(t, err)
			syncsLeft := random.IntN(14)
			log, loss, err := wal.Open(mortal{mounted, &syncsLeft}, dir)
			must(t, err)
			if crash == 0 {
				syncsLeft += 3 // Until it has been made, a log cannot be told from a lost one.
			} else if loss != (wal.Loss{}) {
				t.Fatalf("seed %d, crash %d: %+v", seed, crash, loss)
			}
			held := contents(t, log)
			if !maps.Equal(held, synced) && !maps.Equal(held, attempted) {
				t.Fatalf("seed %d, crash %d: it holds %d, not %d", seed, crash, slices.Sorted(maps.Keys(held)), slices.Sorted(maps.Keys(synced)))
			}
			for err = log.Resume(segmentBytes); err == nil; held = attempted {
				synced = held
				attempted, err = change(random, log, synced)
			}
			if !errors.Is(errors.Join(err, log.Close()), errDied) || !errors.Is(err, errDied) {
				t.Fatalf("seed %d, crash %d: %v", seed, crash, err)
			}
			if random.IntN(4) > 0 {
				must(t, disk.LosePower(random.Uint64()))
			}
		}
	}
}

func TestRecordsOfEverySizeSurviveOnTheRealDisk(t *testing.T) {
	random, dir, held := rand.New(rand.NewPCG(1, 2)), t.TempDir(), model{}
	for opened := range 6 {
		log, loss, err := wal.Open(volume.OS{}, dir)
		must(t, err)
		if opened > 0 && loss != (wal.Loss{}) || !maps.Equal(contents(t, log), held) {
			t.Fatalf("after %d entries, the log has changed: %+v", len(held), loss)
		}
		must(t, log.Resume(1<<20))
		for range 30 {
			index := uint64(len(held) + 1)
			held[index] = strings.Repeat(fmt.Sprintf("%3d", index), 1+random.IntN(1<<random.IntN(22)))
			must(t, store(log, index, held[index]))
			// Reading has the system cache what the next write goes past.
			if got, err := log.Read(index); err != nil || string(got) != held[index] {
				t.Fatalf("entry %d reads wrongly, with %v", index, err)
			}
		}
		must(t, log.Close())
	}
}

func TestFullSegmentHoldsOneDescriptor(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	descriptors := func() (count int) {
		links, _ := filepath.Glob("/proc/self/fd/*")
		for _, link := range links {
			if target, _ := os.Readlink(link); strings.HasPrefix(target, dir) {
				count++
			}
		}
		return count
	}
	log, _, err := wal.Open(volume.OS{}, dir)
	must(t, errors.Join(err, log.Resume(segmentBytes)))
	defer func() { must(t, log.Close()) }()
	if descriptors() == 0 {
		t.Skip("this system does not list descriptors")
	}
	const segments, bookmarkAndDirect = 8, 2
	for index := range uint64(segments) {
		must(t, store(log, index+1, strings.Repeat("x", segmentBytes*3/4)))
	}
	if got := descriptors(); got > segments+bookmarkAndDirect {
		t.Errorf("%d segments hold %d descriptors", segments, got)
	}
}

// written makes a log of several segments. Its bookmark lags, as after a power cut.
func written(t testing.TB, seed uint64) (dir string, held model, segments []string) {
	dir, held = t.TempDir(), model{}
	mounted, err := diskfault.New(t.TempDir()).Mount() // Its syncs are quick.
	must(t, err)
	log, _, err := wal.Open(mounted, dir)
	must(t, errors.Join(err, log.Resume(segmentBytes)))
	random := rand.New(rand.NewPCG(seed, 1))
	for len(segments) < 3 || len(held) == 0 {
		held, err = change(random, log, held)
		must(t, err)
		segments, _ = filepath.Glob(filepath.Join(dir, "*.wal"))
	}
	bookmark, err := os.ReadFile(filepath.Join(dir, "end"))
	must(t, err)
	_, last := log.Bounds()
	held[last+1] = "the last" + string(make([]byte, 1100))
	must(t, errors.Join(store(log, last+1, held[last+1]), log.Close()))
	before := len(segments)
	if segments, _ = filepath.Glob(filepath.Join(dir, "*.wal")); len(segments) == before {
		must(t, os.WriteFile(filepath.Join(dir, "end"), bookmark, 0o600))
	}
	return dir, held, segments
}

// wantTruth checks that the log reports exactly the ends at which it has lost entries.
func wantTruth(t *testing.T, dir string, want model, damage string) {
	t.Helper()
	log, loss, err := wal.Open(volume.OS{}, dir)
	must(t, err)
	defer log.Close()
	got, indexes := contents(t, log), slices.Sorted(maps.Keys(want))
	last := indexes[len(indexes)-1]
	if loss.End != nil {
		if loss.Reach < last {
			t.Fatalf("%s: it reached %d, not %d", damage, last, loss.Reach)
		}
		return
	}
	if first, _ := log.Bounds(); loss.Start != nil && first > indexes[0] {
		want = maps.Clone(want)
		maps.DeleteFunc(want, func(index uint64, _ string) bool { return index < first })
	}
	if !maps.Equal(got, want) || got[last] == "" {
		t.Fatalf("%s: it holds %d of %d, and reports %+v", damage, slices.Sorted(maps.Keys(got)), indexes, loss)
	}
}

func TestNoFlippedBitGoesUnnoticedEvenInTheLastWrite(t *testing.T) {
	for seed := range uint64(2) {
		dir, want, segments := written(t, seed)
		for _, path := range append(segments, filepath.Join(dir, "end")) {
			intact, err := os.ReadFile(path)
			must(t, err)
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			must(t, err)
			for at := int(seed); at < len(intact); at += 11 {
				_, err := file.WriteAt([]byte{intact[at] ^ 1<<(at%8)}, int64(at))
				must(t, err)
				wantTruth(t, dir, want, fmt.Sprintf("seed %d, byte %d of %s", seed, at, filepath.Base(path)))
				_, err = file.WriteAt(intact[at:at+1], int64(at))
				must(t, err)
			}
			must(t, file.Close())
		}
	}
}

func TestNoLostOrShortenedSegmentGoesUnnoticed(t *testing.T) {
	for seed := range uint64(4) {
		dir, want, segments := written(t, seed)
		for _, path := range segments {
			intact, err := os.ReadFile(path)
			must(t, err)
			for size := len(intact) &^ 31; size >= 0; size -= 32 {
				must(t, os.Truncate(path, int64(size)))
				wantTruth(t, dir, want, fmt.Sprintf("seed %d, %s cut to %d", seed, filepath.Base(path), size))
			}
			must(t, os.Remove(path))
			wantTruth(t, dir, want, fmt.Sprintf("seed %d, %s removed", seed, filepath.Base(path)))
			must(t, os.WriteFile(path, intact, 0o600))
		}
	}
}

func TestBlankedLastWriteIsNoticedByTheBookmark(t *testing.T) {
	dir := t.TempDir()
	log, _, err := wal.Open(volume.OS{}, dir)
	must(t, errors.Join(err, log.Resume(segmentBytes), store(log, 1, "acknowledged"), log.Close()))
	segments, _ := filepath.Glob(filepath.Join(dir, "*.wal"))
	must(t, os.WriteFile(segments[0], make([]byte, segmentBytes), 0o600))
	wantTruth(t, dir, model{1: "acknowledged"}, "blanked")
}

func TestChangeThatFoundTheDiskFullCanBeRepeated(t *testing.T) {
	disk, dir := diskfault.New(t.TempDir()), t.TempDir()
	mounted, err := disk.Mount()
	must(t, err)
	log, _, err := wal.Open(mounted, dir)
	must(t, errors.Join(err, log.Resume(segmentBytes)))
	want := model{}
	for index := uint64(1); index < 10; index++ {
		want[index] = fmt.Sprintf("%1500d", index)
		must(t, disk.Set(diskfault.Full, true))
		if err := store(log, index, want[index]); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("got %v", err)
		}
		must(t, errors.Join(disk.Set(diskfault.Full, false), store(log, index, want[index])))
	}
	must(t, log.Close())
	log, loss, err := wal.Open(mounted, dir)
	must(t, err)
	defer log.Close()
	if got := contents(t, log); loss != (wal.Loss{}) || !maps.Equal(got, want) {
		t.Errorf("it holds %d entries, and reports %+v", len(got), loss)
	}
}
