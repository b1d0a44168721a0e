package znode

// Root returns the root as it stood. It and the nodes below it never change.
func (v View) Root() *Node { return v.root }

// QuotaStats is Tree.QuotaStats, as the tree stood.
func (v View) QuotaStats(path string, caller *Caller) ([]byte, error) {
	return (&Tree{root: v.root}).QuotaStats(path, caller)
}

// Kind returns what, other than a delete, ends the node's life.
func (n *Node) Kind() Kind {
	if n.family == nil {
		return Persistent
	}
	return n.family.kind
}

// ChildAt returns the child at a position in order of name, or nil if there are fewer.
func (n *Node) ChildAt(position int) (name string, child *Node) {
	if n.family != nil {
		if child = n.family.nth(position); child != nil {
			name = child.name()
		}
	}
	return name, child
}
