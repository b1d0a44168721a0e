package server

import "github.com/coordd/coordd/znode"

// Spoil changes a node in this member alone, as a bug would.
func (s *Server) Spoil(path string) {
	s.replica.mu.Lock()
	defer s.replica.mu.Unlock()
	machine := s.replica.machine
	n := machine.Tree.Lookup(path)
	data := append([]byte{n.Data()[0] ^ 1}, n.Data()[1:]...)
	tx := machine.Tree.Begin(n.Stat().Mzxid, n.Stat().Mtime, &znode.Caller{Super: true})
	_, _ = tx.SetData(path, data, znode.AnyVersion) // A failure shows as no divergence.
	tx.Commit()
}
