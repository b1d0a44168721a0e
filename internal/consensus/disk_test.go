package consensus

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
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

func TestFlippedBitInTheIdentityOrTheVoteIsRefusedWithAdvice(t *testing.T) {
	// What is not the value may be unused, or may make bbolt panic.
	for file, value := range map[string]string{"member.db": `"cluster"`, "votes.db": storedKey, "log/owner.db": `"id"`} {
		original := baseConfig(t, 1)
		node, _, closeNode := open(t, original)
		<-node.CaughtUp()
		must(t, closeNode())
		path := filepath.Join(original.DataDir, file)
		intact, err := os.ReadFile(path)
		must(t, err)
		for name, damage := range map[string]func(page []byte){
			"value": func(page []byte) {
				if at := bytes.Index(page, []byte(value)); at >= 0 {
					page[at+len(value)+4] ^= 1
				}
			},
			"page type": func(page []byte) { page[8] ^= 0x40 },
		} {
			damaged := bytes.Clone(intact)
			for page := range slices.Chunk(damaged[2*os.Getpagesize():], os.Getpagesize()) {
				damage(page)
			}
			must(t, os.Remove(path)) // After a panic, bbolt keeps its lock on the old one.
			must(t, os.WriteFile(path, damaged, fileMode))
			_, err := Open(original, &tape{})
			if err == nil || !strings.Contains(err.Error(), filepath.Base(file)) || !strings.Contains(err.Error(), loneRecovery) {
				t.Errorf("%s, %s: got %v", file, name, err)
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
