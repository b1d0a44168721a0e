package recipes

import (
	"bytes"
	"path"
	"strings"
	"time"

	"github.com/coordd/coordd/client"
)

// A Contest is what contenders compete in, for a program that shows them.
type Contest string

// The contests that a node's name can tell of.
const (
	NoContest        Contest = ""
	LockContest      Contest = "lock"
	SemaphoreContest Contest = "semaphore"
	ElectionContest  Contest = "election"
)

// kindKazooLock is in the names of kazoo's locks, and of its elections too.
const kindKazooLock = "__lock__"

// ContestOf returns what an ephemeral node with this name contends in. The
// numbered nodes of groups and barriers contend in nothing.
func ContestOf(name string) Contest {
	line := lineUp([]string{name})
	if len(line) == 0 {
		return NoContest
	}
	is := func(kind string) bool { return strings.HasSuffix(name[:len(name)-numberDigits], kind) }
	switch {
	case line[0].permits > 0:
		return SemaphoreContest
	case is(kindLeader):
		return ElectionContest
	case line[0].reader || is(kindLock) || is(kindWrite) || is(kindKazooLock):
		return LockContest
	default:
		return NoContest
	}
}

// ContendersAmong is Contenders for a path whose children have been read already.
func ContendersAmong(children []client.Node) []Contender {
	names, byName := make([]string, len(children)), make(map[string]*client.Node, len(children))
	for i := range children {
		names[i] = path.Base(children[i].Path)
		byName[names[i]] = &children[i]
	}
	line := lineUp(names)
	contenders := make([]Contender, len(line))
	onlyReaders := true
	for i, p := range line {
		node := byName[p.name]
		label, downgraded := bytes.CutSuffix(node.Data, downgradeMark(node.Path))
		reader := p.reader || downgraded
		onlyReaders = onlyReaders && reader
		contenders[i] = Contender{
			Path: node.Path, Label: label, Token: Token(node.Czxid), Session: node.EphemeralOwner, Since: time.UnixMilli(node.Ctime),
			Shared: reader || p.permits > 0, Holds: onlyReaders || i < max(1, p.permits),
		}
	}
	return contenders
}

// ReceiptsOf returns the path of the node that stands beside a SimpleLock's,
// which alone tells that from any other ephemeral node.
func ReceiptsOf(path string) string { return (&SimpleLock{site{path: path}}).receipts() }
