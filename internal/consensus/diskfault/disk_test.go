package diskfault_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/coordd/coordd/internal/consensus/diskfault"
	"github.com/coordd/coordd/internal/consensus/volume"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, v volume.Volume, path string, offset int64, data []byte) {
	t.Helper()
	file, err := v.OpenFile(path, os.O_CREATE|os.O_RDWR)
	must(t, err)
	_, err = file.WriteAt(data, offset)
	must(t, errors.Join(err, file.Close()))
}

// wantOutcomes cuts the power after the changes, with many seeds, and compares
// all that the directory was seen to hold. Each sector shows as its first byte.
func wantOutcomes(t *testing.T, changes func(v volume.Volume, dir string), want ...string) {
	t.Helper()
	seen := map[string]bool{}
	for seed := range uint64(40) {
		disk, dir := diskfault.New(t.TempDir()), t.TempDir()
		v, err := disk.Mount()
		must(t, err)
		changes(v, dir)
		must(t, disk.LosePower(seed))
		files, err := os.ReadDir(dir)
		must(t, err)
		outcome := ""
		for _, file := range files {
			data, err := os.ReadFile(filepath.Join(dir, file.Name()))
			must(t, err)
			outcome += fmt.Sprintf(" %s=", file.Name())
			for sector := range slices.Chunk(data, 512) {
				outcome += string(max(sector[0], '.'))
			}
		}
		seen[outcome] = true
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func sectors(letter string, count int) []byte { return bytes.Repeat([]byte(letter), 512*count) }

func TestPowerLossDiscardsUnsyncedWritesAndTearsTheLast(t *testing.T) {
	wantOutcomes(t, func(v volume.Volume, dir string) {
		path := filepath.Join(dir, "f")
		put(t, v, path, 0, sectors("a", 2))
		must(t, errors.Join(volume.Sync(v, path), volume.Sync(v, dir)))
		put(t, v, path, 512, sectors("b", 1))
		put(t, v, path, 1024, sectors("c", 2))
	}, " f=aa", " f=aa.c", " f=aac", " f=aacc")
}

func TestPowerLossUndoesTheLatestChangesToADirectory(t *testing.T) {
	wantOutcomes(t, func(v volume.Volume, dir string) {
		old, fresh := filepath.Join(dir, "old"), filepath.Join(dir, "new")
		put(t, v, old, 0, sectors("a", 1))
		must(t, errors.Join(volume.Sync(v, old), volume.Sync(v, dir)))
		put(t, v, fresh, 0, sectors("b", 1))
		must(t, errors.Join(volume.Sync(v, fresh), v.Rename(fresh, old), v.Remove(old)))
	}, "", " new=b old=a", " old=a", " old=b")
}

func TestFullDiskTakesWritesAgainOnceFreed(t *testing.T) {
	disk, path := diskfault.New(t.TempDir()), filepath.Join(t.TempDir(), "f")
	v, err := disk.Mount()
	must(t, errors.Join(err, disk.Set(diskfault.Full, true)))
	if _, err := v.OpenFile(path, os.O_CREATE|os.O_RDWR); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
	must(t, disk.Set(diskfault.Full, false))
	put(t, v, path, 0, sectors("a", 1))
}
