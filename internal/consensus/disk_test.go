package consensus

import (
	"path/filepath"
	"strings"
	"testing"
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
