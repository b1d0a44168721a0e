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
