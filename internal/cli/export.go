package cli

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/znode"
)

func exportCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export [PATH]",
		Short: "Write a subtree as JSON",
		Long: `Write a node and all below it as JSON, with data and ACLs, for load to read.

It is not a snapshot: changes made meanwhile may or may not be in it. It fails
if it cannot read everything, and what it has written is then refused by load.
The server's own /zookeeper is left out of an export of the root.`,
		Example: `  coordd export /app > app.json
  coordd export /app | coordd load - --server other:2181`,
		Args: arguments(0, "PATH"),
	}
	t := newTask(cmd, p)
	noACL := cmd.Flags().Bool("no-acl", false, "leave out the ACLs")
	cmd.RunE = t.reading(func(root string) error { return t.export(root, !*noACL) })
	return cmd
}

func (t *task) export(root string, withACL bool) error {
	file := exportWriter{w: t.out}
	var reads pipeline
	inSystem := false
	for node, err := range t.client.Walk(t.ctx, root, client.WalkOptions{}) {
		// Under a chroot, a node of that name is the user's, and has a zxid.
		inSystem = inSystem && strings.HasPrefix(node.Path, "/zookeeper/") ||
			root == "/" && node.Path == "/zookeeper" && node.Czxid == 0 && err == nil
		switch {
		case inSystem && (err == nil || errors.Is(err, client.ErrNoAuth)):
		case err != nil:
			return err
		case withACL:
			future := t.client.ACLAsync(t.ctx, node.Path)
			if reads.add(func() error { return exportWithACL(&file, node, future) }); reads.err != nil {
				return reads.err
			}
		default:
			if err := file.add(node, nil); err != nil {
				return err
			}
		}
	}
	if err := reads.finish(); err != nil {
		return err
	}
	return file.close()
}

func exportWithACL(file *exportWriter, node client.Node, future *client.Future[client.NodeACL]) error {
	acl, err := future.Wait()
	if errors.Is(err, client.ErrNoNode) && file.started() {
		file.drop(node.Path)
		return nil
	} else if err != nil {
		return err
	}
	for _, entry := range acl.Entries {
		if isMasked(entry) {
			return fmt.Errorf("read the hashes in the ACL of %q: %w; that takes the permission a, or give --no-acl", node.Path, client.ErrNoAuth)
		}
		if !utf8.ValidString(entry.ID) {
			return fmt.Errorf("the ACL of %q names %q, which JSON cannot hold; give --no-acl", node.Path, entry.ID)
		}
	}
	return file.add(node, acl.Entries)
}

// isMasked reports whether a server has withheld an entry's hash.
func isMasked(entry client.ACL) bool {
	return entry.Scheme == znode.SchemeDigest && strings.HasSuffix(entry.ID, ":x")
}
