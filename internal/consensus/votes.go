package consensus

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// The keys that Raft uses, and the one that stands for its last two.
const (
	termKey          = "CurrentTerm"
	voteTermKey      = "LastVoteTerm"
	voteCandidateKey = "LastVoteCand"
	voteKey          = "LastVote"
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

	term        uint64
	vote        []byte // the term in eight bytes, then the candidate
	pendingTerm uint64
}

func openVoteStore(path string, fail func(error)) (*voteStore, error) {
	bolt, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: boltOptions})
	if err != nil {
		return nil, err
	}
	s := &voteStore{bolt: bolt, fail: fail, syncLog: func() error { return nil }}
	var termErr, voteErr error
	s.term, termErr = bolt.GetUint64([]byte(termKey))
	s.vote, voteErr = bolt.Get([]byte(voteKey))
	for _, err := range []error{termErr, voteErr} {
		if err != nil && !errors.Is(err, raftboltdb.ErrKeyNotFound) {
			return nil, errors.Join(err, bolt.Close())
		}
	}
	return s, nil
}

func (s *voteStore) saveTerm(term uint64) error {
	if term == s.term {
		return nil
	}
	s.term = term
	return s.bolt.SetUint64([]byte(termKey), term)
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
	s.vote = append(binary.BigEndian.AppendUint64(nil, s.pendingTerm), candidate...)
	if err := s.bolt.Set([]byte(voteKey), s.vote); err != nil {
		s.fail(fmt.Errorf("store a vote: %w", err))
		runtime.Goexit() // Raft would go on, and could count the vote that was not stored.
	}
	return nil
}

func (s *voteStore) GetUint64(key []byte) (uint64, error) {
	switch {
	case string(key) == termKey:
		return s.term, nil
	case string(key) == voteTermKey && len(s.vote) >= 8:
		return binary.BigEndian.Uint64(s.vote), nil
	default:
		return 0, raftboltdb.ErrKeyNotFound
	}
}

func (s *voteStore) Get(key []byte) ([]byte, error) {
	if string(key) == voteCandidateKey && len(s.vote) >= 8 {
		return s.vote[8:], nil
	}
	return nil, raftboltdb.ErrKeyNotFound
}
