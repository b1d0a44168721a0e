package consensus

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/hashicorp/raft-wal/metadb"
)

func TestVoteIsStoredWholeOrNotAtAll(t *testing.T) {
	path := filepath.Join(t.TempDir(), "votes.db")
	votes, err := openVoteStore(path, nil)
	must(t, err)
	must(t, votes.SetUint64([]byte(voteTermKey), 4))
	must(t, votes.Set([]byte(voteCandidateKey), []byte("first")))
	must(t, votes.SetUint64([]byte(voteTermKey), 5))
	must(t, votes.bolt.Close()) // A crash, before the second candidate is stored.

	votes, err = openVoteStore(path, nil)
	must(t, err)
	defer func() { must(t, votes.bolt.Close()) }()
	term, _ := votes.GetUint64([]byte(voteTermKey))
	if candidate, _ := votes.Get([]byte(voteCandidateKey)); term != 4 || string(candidate) != "first" {
		t.Errorf("the vote is for %q in term %d", candidate, term)
	}
}

func TestLogThatStoppedBetweenTwoSegmentsGoesOn(t *testing.T) {
	dir := t.TempDir()
	reopen := func() *logStore {
		opened, err := openWAL(dir, hclog.NewNullLogger())
		must(t, err)
		log, err := newLogStore(opened, func(error) {})
		must(t, err)
		return log
	}
	data := bytes.Repeat([]byte{7}, segmentBytes/3)
	store := func(log *logStore, index uint64) { must(t, log.StoreLog(&raft.Log{Index: index, Term: 1, Data: data})) }

	log := reopen()
	store(log, 1)
	store(log, 2)
	must(t, log.DeleteRange(1, 1))
	// Putting the old index back afterwards undoes the start of the next segment.
	indexPath := filepath.Join(dir, metadb.FileName)
	index, err := os.ReadFile(indexPath)
	must(t, err)
	store(log, 3)
	must(t, log.wal.Close())
	must(t, os.WriteFile(indexPath, index, fileMode))

	log = reopen()
	store(log, 4)
	must(t, log.wal.Close())
	log = reopen()
	defer func() { must(t, log.wal.Close()) }()
	if first, last := log.bounds(); first != 2 || last != 4 {
		t.Fatalf("the log runs from %d to %d", first, last)
	}
	for index := uint64(2); index <= 4; index++ {
		var entry raft.Log
		if must(t, log.read(index, &entry)); !bytes.Equal(entry.Data, data) {
			t.Errorf("entry %d has changed", index)
		}
	}
}

func TestDamageInsideTheLogIsToldFromATornWrite(t *testing.T) {
	dir := t.TempDir()
	opened, err := openWAL(dir, hclog.NewNullLogger())
	must(t, err)
	// Three appends of two entries each.
	for index := uint64(1); index <= 5; index += 2 {
		must(t, opened.StoreLogs([]*raft.Log{{Index: index, Data: []byte("odd")}, {Index: index + 1, Data: []byte("even")}}))
	}
	must(t, opened.Close())
	segments, err := filepath.Glob(filepath.Join(dir, "*.wal"))
	must(t, err)
	file, err := os.OpenFile(segments[0], os.O_RDWR, 0)
	must(t, err)
	defer file.Close()
	intact := make([]byte, 512)
	_, err = file.ReadAt(intact, 0)
	must(t, err)

	const entryBytes, appendBytes = frameHeaderBytes + 24, 2*(frameHeaderBytes+24) + frameHeaderBytes
	for entry, torn := range []bool{false, false, false, false, true, true} {
		start := segmentHeaderBytes + entry/2*appendBytes + entry%2*entryBytes
		for name, damage := range map[string]func([]byte){
			"type":   func(frame []byte) { frame[0] ^= 0x10 },
			"length": func(frame []byte) { frame[5] ^= 0x10 },
			"zeroed": func(frame []byte) { clear(frame[:entryBytes]) },
		} {
			damaged := bytes.Clone(intact)
			damage(damaged[start:])
			_, err = file.WriteAt(damaged, 0)
			must(t, err)
			opened, err := openWAL(dir, hclog.NewNullLogger())
			if (err == nil) != torn {
				t.Errorf("entry %d, %s: got error %v", entry+1, name, err)
			}
			if err == nil {
				if last, _ := opened.LastIndex(); last != 4 {
					t.Errorf("entry %d, %s: the log ends at %d", entry+1, name, last)
				}
				must(t, opened.Close())
			}
		}
	}
}

func TestNewerDataFormatIsRefusedByName(t *testing.T) {
	cfg := baseConfig(t, 1)
	d, self, err := openDisk(&cfg, nil)
	must(t, err)
	self.Format++
	must(t, d.identityFile.save(self))
	must(t, d.close())
	if _, err := Open(cfg, &tape{}); err == nil || !strings.Contains(err.Error(), "data format, 2,") {
		t.Errorf("got %v", err)
	}
}
