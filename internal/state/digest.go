package state

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"

	"github.com/coordd/coordd/znode"
)

// Zxid returns the number of the last transaction in the snapshot.
func (s *Snapshot) Zxid() znode.Zxid { return s.header.zxid }

// Digest returns a hash of all that Encode writes. It fails only if ctx ends.
func (s *Snapshot) Digest(ctx context.Context) (string, error) {
	sum := interruptibleHash{sha256.New(), ctx}
	err := s.Encode(sum)
	return hex.EncodeToString(sum.Sum(nil)), err
}

type interruptibleHash struct {
	hash.Hash
	ctx context.Context
}

func (h interruptibleHash) Write(p []byte) (int, error) {
	if err := h.ctx.Err(); err != nil {
		return 0, err
	}
	return h.Hash.Write(p)
}
