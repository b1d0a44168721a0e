package consensus

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/coordd/coordd/internal/jute"
)

// The keys that Raft uses, and the one that stands for them all.
const (
	termKey          = "CurrentTerm"
	voteTermKey      = "LastVoteTerm"
	voteCandidateKey = "LastVoteCand"
	storedKey        = "TermAndVote"
)

// voteStore is Raft's StableStore. Only Raft's main loop uses it.
//
// Raft writes a vote's term and its candidate separately, and a crash between
// the two would credit the previous candidate with the new vote
// (hashicorp/raft#661). Here they are stored together, when the second arrives.
type voteStore struct {
	bolt *raftboltdb.BoltStore
	fail func(error)
	// syncLog comes before each change: see backlog.go.
	syncLog func() error

	term, voteTerm uint64
	candidate      []byte
	pendingTerm    uint64
}

func (s *voteStore) code(c *jute.Codec) {
	jute.Long(c, &s.term)
	jute.Long(c, &s.voteTerm)
	jute.Bytes(c, &s.candidate)
}

func openVoteStore(path string, fail func(error)) (*voteStore, error) {
	s := &voteStore{fail: fail, syncLog: func() error { return nil }}
	err := guarded(func() (err error) {
		if s.bolt, err = raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: boltOptions}); err != nil {
			return err
		}
		stored, err := s.bolt.Get([]byte(storedKey))
		if errors.Is(err, raftboltdb.ErrKeyNotFound) {
			return nil
		} else if err == nil {
			stored, err = withoutSum(stored)
		}
		c := jute.Decoder(stored)
		s.code(&c)
		return cmp.Or(err, c.Err())
	})
	if err != nil && s.bolt != nil {
		err = errors.Join(err, s.bolt.Close())
	}
	return s, unreadable(path, err)
}

func (s *voteStore) save() error {
	c := jute.Encoder(nil)
	s.code(&c)
	return guarded(func() error { return s.bolt.Set([]byte(storedKey), withSum(c.Buffer())) })
}

func (s *voteStore) saveTerm(term uint64) error {
	if term == s.term {
		return nil
	}
	s.term = term
	return s.save()
}

func (s *voteStore) SetUint64(key []byte, value uint64) error {
	if s.syncLog() != nil {
		runtime.Goexit() // The member is stopping.
	}
	switch string(key) {
	case voteTermKey:
		s.pendingTerm = value
	case termKey:
		if err := s.saveTerm(value); err != nil {
			s.fail(fmt.Errorf("store the term: %w", err))
			runtime.Goexit() // Given an error here, Raft would panic.
		}
	default:
		return fmt.Errorf("unexpected key %q", key)
	}
	return nil
}

func (s *voteStore) Set(key, candidate []byte) error {
	if string(key) != voteCandidateKey {
		return fmt.Errorf("unexpected key %q", key)
	}
	s.voteTerm, s.candidate = s.pendingTerm, candidate
	if err := s.save(); err != nil {
		s.fail(fmt.Errorf("store a vote: %w", err))
		runtime.Goexit() // Raft would go on, and could count the vote that was not stored.
	}
	return nil
}

func (s *voteStore) GetUint64(key []byte) (uint64, error) {
	switch {
	case string(key) == termKey:
		return s.term, nil
	case string(key) == voteTermKey && s.candidate != nil:
		return s.voteTerm, nil
	default:
		return 0, raftboltdb.ErrKeyNotFound
	}
}

func (s *voteStore) Get(key []byte) ([]byte, error) {
	if string(key) == voteCandidateKey && s.candidate != nil {
		return s.candidate, nil
	}
	return nil, raftboltdb.ErrKeyNotFound
}
