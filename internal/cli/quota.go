package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/znode"
)

const (
	quotaRoot = "/zookeeper/quota"
	noLimit   = -1
)

// A quota is indexed like quotaFlags.
type quota [4]int64

var quotaFlags = [...]struct{ name, usage string }{
	{"soft-nodes", "log writes that go over this `number` of nodes"},
	{"soft-bytes", "log writes that go over this `number` of bytes of data"},
	{"hard-nodes", "refuse writes that go over this `number` of nodes"},
	{"hard-bytes", "refuse writes that go over this `number` of bytes of data"},
}

func parseQuota(data []byte) quota {
	soft, hard := znode.ParseQuota(data)
	return quota{soft.Nodes, soft.Bytes, hard.Nodes, hard.Bytes}
}

// with returns the data of a limits node, after changes by index.
func (q quota) with(changes map[int]int64) []byte {
	for i, limit := range changes {
		q[i] = limit
	}
	return znode.FormatQuota(znode.Usage{Nodes: q[0], Bytes: q[1]}, znode.Usage{Nodes: q[2], Bytes: q[3]})
}

func quotaCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "quota [PATH]",
		Short: "Show, set or remove the quotas of subtrees",
		Long: `Show the quotas at or below PATH, and their use. With flags, change the quota on
PATH: limits that are not named stay, and "none" lifts one.

A quota counts the node itself. Servers apply it only with enforceQuota=true.`,
		Example: `  coordd quota /app --hard-nodes 10000 --soft-bytes 5000000
  coordd quota`,
		Args: arguments(0, "PATH"),
	}
	t := newTask(cmd, p)
	changes := map[int]int64{}
	for i, flag := range quotaFlags {
		cmd.Flags().Func(flag.name, flag.usage, func(text string) error {
			limit, err := strconv.ParseUint(text, 10, 63)
			if changes[i] = int64(limit); text == "none" {
				changes[i] = noLimit
			} else if err != nil {
				return errors.New("give a number from 0 up, or none")
			}
			return nil
		})
	}
	remove := cmd.Flags().Bool("remove", false, "remove the quota")
	for _, flag := range quotaFlags {
		cmd.MarkFlagsMutuallyExclusive("remove", flag.name)
	}
	t.offerJSON(cmd)
	show := t.reading(t.showQuotas)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if !*remove && len(changes) == 0 {
			return show(cmd, args)
		}
		target, err := t.path(append(args, "/")[0])
		switch {
		case err != nil:
			return err
		case target == "/" || atOrBelow(target, "/zookeeper"):
			return usagef("give the path of a subtree other than / and /zookeeper")
		case *remove:
			return t.run(cmd.Context(), func() error { return t.removeQuota(target) })
		default:
			return t.run(cmd.Context(), func() error { return t.setQuota(target, changes) })
		}
	}
	return cmd
}

// quotas returns the paths that have one.
func (t *task) quotas() (paths []string, err error) {
	if root, err := t.client.Stat(t.ctx, quotaRoot); errors.Is(err, client.ErrNoNode) || root.Czxid != 0 {
		return nil, usagef("quotas lie outside a chroot; leave it out of --server")
	}
	err = visit(t.client.Walk(t.ctx, quotaRoot, client.WalkOptions{SkipData: true}), func(node client.Node, _ bool) error {
		target := strings.TrimPrefix(path.Dir(node.Path), quotaRoot)
		if limits, _ := znode.QuotaNodes(target); node.Path == limits {
			paths = append(paths, target)
		}
		return nil
	})
	return paths, err
}

func atOrBelow(path, root string) bool { return strings.HasPrefix(path+"/", client.Join(root, "")) }

func (t *task) showQuotas(root string) error {
	const row = "%10s %10s %10s  %12s %12s %12s  %s"
	targets, err := t.quotas()
	targets = slices.DeleteFunc(targets, func(target string) bool { return !atOrBelow(target, root) })
	if len(targets) > 0 && !t.json {
		fmt.Fprintf(t.out, row+"\n", "NODES", "SOFT", "HARD", "BYTES", "SOFT", "HARD", "PATH")
	} else if len(targets) == 0 && err == nil {
		t.notef("There is no quota at or below %s.", root)
	}
	for _, target := range targets {
		limitsPath, statsPath := znode.QuotaNodes(target)
		limitsNode, limitsErr := t.client.Get(t.ctx, limitsPath)
		statsNode, statsErr := t.client.Get(t.ctx, statsPath)
		err = cmp.Or(err, limitsErr, statsErr)
		limits, used := parseQuota(limitsNode.Data), parseQuota(statsNode.Data)
		shown, cells := map[string]any{"path": target}, []any{}
		for i, n := range []int64{used[0], limits[0], limits[2], used[1], limits[1], limits[3]} {
			if cells = append(cells, choose(n < 0, "-", fmt.Sprint(n))); n >= 0 {
				shown[[]string{"nodes", "soft_nodes", "hard_nodes", "bytes", "soft_bytes", "hard_bytes"}[i]] = n
			}
		}
		if err := t.print(shown, fmt.Sprintf(row, append(cells, target)...)); err != nil {
			return err
		}
	}
	return err
}

func (t *task) setQuota(target string, changes map[int]int64) error {
	limits, stats := znode.QuotaNodes(target)
	_, err := t.client.Update(t.ctx, limits, func(old []byte) ([]byte, error) { return parseQuota(old).with(changes), nil })
	if !errors.Is(err, client.ErrNoNode) {
		return err
	}
	if _, err := t.client.Stat(t.ctx, target); errors.Is(err, client.ErrNoNode) {
		return err
	}
	others, err := t.quotas()
	if err != nil {
		return err
	}
	for _, other := range others {
		// On ZooKeeper the inner one would lift the outer.
		if atOrBelow(other, target) || atOrBelow(target, other) {
			return reworded{fmt.Sprintf("%q has a quota, and quotas are not to be nested", other), client.ErrNodeExists}
		}
	}
	// An open node below a protected /zookeeper/quota would let anyone lift the limits.
	acl, err := t.client.ACL(t.ctx, quotaRoot)
	if err == nil && slices.ContainsFunc(acl.Entries, isMasked) {
		err = fmt.Errorf("copy the ACL of %q: %w", quotaRoot, client.ErrNoAuth)
	}
	if err != nil {
		return err
	}
	protected := client.ProtectedBy(acl.Entries...)
	if _, err := t.client.CreateWithParents(t.ctx, quotaRoot+target, nil, protected); err != nil && !errors.Is(err, client.ErrNodeExists) {
		return err
	}
	var tx client.Txn
	tx.Create(limits, parseQuota(nil).with(changes), protected)
	tx.Create(stats, []byte("count=0,bytes=0"), protected)
	return t.client.Commit(t.ctx, &tx)
}

func (t *task) removeQuota(target string) error {
	limits, stats := znode.QuotaNodes(target)
	if err := t.client.Delete(t.ctx, limits, client.AnyVersion); errors.Is(err, client.ErrNoNode) {
		return reworded{fmt.Sprintf("%q has no quota", target), err}
	} else if err != nil {
		return err
	}
	for at := stats; at != quotaRoot; at = path.Dir(at) {
		if err := t.client.Delete(t.ctx, at, client.AnyVersion); errors.Is(err, client.ErrNotEmpty) {
			break
		} else if err != nil && !errors.Is(err, client.ErrNoNode) {
			return err
		}
	}
	return nil
}
