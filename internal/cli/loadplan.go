package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/coordd/coordd/client"
)

// A loader reads its file three times: to check it, to compare it with the tree
// and to write. Between them it keeps paths, and only the data that it replaces.
type loader struct {
	*task
	overwrite, keepExisting, noACL, ephemerals, dryRun bool

	file *os.File
	// The file's root is source, which is loaded at target.
	source, target string
	// ancestors are those of target that are missing, outermost first.
	ancestors []string
	plan      map[string]*plannedNode
	tally     struct {
		Created     int `json:"created"`
		Overwritten int `json:"overwritten"`
		Unchanged   int `json:"unchanged"`
		Ephemeral   int `json:"ephemeral_skipped"`
	}
}

type plannedNode struct {
	hasChildren, ephemeral, exists bool
	// What is to be replaced, if anything.
	oldData *client.Node
	oldACL  *client.NodeACL
}

// check finds all that is wrong with the file in itself.
func (l *loader) check(ctx context.Context) error {
	limit, err := l.connection.maxRequestBytes()
	if err != nil {
		return err
	}
	l.plan = map[string]*plannedNode{}
	return l.read(func(node exportedNode) error {
		if l.source == "" {
			l.source, l.target = node.path, cmp.Or(l.target, node.path)
		} else if l.plan[node.path] != nil {
			return fmt.Errorf("%q is there twice", node.path)
		} else if parent := l.plan[path.Dir(node.path)]; parent == nil {
			return fmt.Errorf("%q does not come after its parent, below the first node %q", node.path, l.source)
		} else if parent.ephemeral {
			return fmt.Errorf("%q is below an ephemeral node", node.path)
		} else {
			parent.hasChildren = true
		}
		if len(node.data) > limit {
			return fmt.Errorf("%q has %d bytes of data, and --max-request-bytes is %d", node.path, len(node.data), limit)
		}
		if node.ephemeral && !l.ephemerals {
			l.tally.Ephemeral++
		}
		l.plan[node.path] = &plannedNode{ephemeral: node.ephemeral}
		return ctx.Err()
	})
}

func (l *loader) read(found func(exportedNode) error) error {
	return readExport(io.NewSectionReader(l.file, 0, math.MaxInt64), found)
}

// each pipelines requests for the nodes that are to be loaded, as they are to be
// loaded. It waits for all that it has started.
func (l *loader) each(request func(*pipeline, exportedNode, *plannedNode)) error {
	var requests pipeline
	err := l.read(func(node exportedNode) error {
		planned := l.plan[node.path]
		if node.ephemeral && !l.ephemerals {
			return nil
		}
		if l.noACL {
			node.acl = nil
		}
		node.path = path.Join(l.target, strings.TrimPrefix(node.path, l.source))
		request(&requests, node, planned)
		return cmp.Or(requests.err, l.ctx.Err())
	})
	return cmp.Or(requests.finish(), err)
}

// survey compares the file with the tree.
func (l *loader) survey() error {
	missing, err := l.missingPaths()
	if err != nil {
		return err
	}
	if len(missing) > 0 {
		l.ancestors = missing[:len(missing)-1]
		l.tally.Created = len(l.ancestors) + len(l.plan) - l.tally.Ephemeral
		return nil
	}
	var first string
	err = l.each(func(requests *pipeline, node exportedNode, planned *plannedNode) {
		data, acl := l.client.GetAsync(l.ctx, node.path), l.client.ACLAsync(l.ctx, node.path)
		requests.add(func() error {
			err := l.compare(node, planned, data, acl)
			if first == "" && (planned.oldData != nil || planned.oldACL != nil) {
				first = fmt.Sprintf("%q exists with %s", node.path, choose(planned.oldData != nil, "other data", "another ACL"))
			}
			return err
		})
	})
	if err != nil || first == "" || l.overwrite {
		return err
	}
	if others := l.tally.Overwritten - 1; others > 0 {
		first += fmt.Sprintf(", and %d more %s", others, choose(others == 1, "differs", "differ"))
	}
	return reworded{first + "; give --overwrite or --keep-existing", client.ErrNodeExists}
}

// missingPaths returns those of the target and its ancestors that do not exist.
func (l *loader) missingPaths() (missing []string, err error) {
	for at := l.target; at != "/"; at = path.Dir(at) {
		exists, err := l.client.Exists(l.ctx, at)
		if exists || errors.Is(err, client.ErrNoAuth) {
			break
		} else if err != nil {
			return nil, err
		}
		missing = append(missing, at)
	}
	slices.Reverse(missing)
	return missing, nil
}

func (l *loader) compare(node exportedNode, planned *plannedNode, data *client.Future[client.Node], acl *client.Future[client.NodeACL]) error {
	old, dataErr := data.Wait()
	oldACL, aclErr := acl.Wait()
	switch err := cmp.Or(dataErr, aclErr); {
	case errors.Is(err, client.ErrNoNode):
		l.tally.Created++
		return nil
	case l.keepExisting && (err == nil || errors.Is(err, client.ErrNoAuth)):
	case err != nil:
		return err
	default:
		if !bytes.Equal(old.Data, node.data) || (old.Data == nil) != (node.data == nil) {
			planned.oldData = &old
		}
		if node.acl != nil && !slices.Equal(oldACL.Entries, node.acl) {
			planned.oldACL = &oldACL
		}
	}
	if planned.exists = true; planned.oldData != nil || planned.oldACL != nil {
		l.tally.Overwritten++
	} else {
		l.tally.Unchanged++
	}
	return nil
}
