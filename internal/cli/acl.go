package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/client"
)

func aclCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "acl PATH [ENTRY...]",
		Short: "Show or replace a node's access control list",
		Long: `Show a node's access control list, or replace it with the entries given.

An entry is SCHEME:ID:PERMISSIONS, as in zkCli. The permissions are any of
c (create children), d (delete children), r (read), w (write), a (set the ACL).

  world:anyone:r          everyone
  auth::cdrwa             whoever you are now, as given by --user or a certificate
  digest:USER:HASH:rw     HASH is the base64 of the SHA-1 of USER:PASSWORD
  ip:10.0.0.0/8:r         an address or a network
  sasl:USER:r, x509:CN=app:r`,
		Example: `  coordd acl /app
  coordd acl --recursive /app auth::cdrwa world:anyone:r --user admin`,
		Args: arguments(1, "PATH", "ENTRY..."),
	}
	t := newTask(cmd, p)
	recursive := cmd.Flags().BoolP("recursive", "r", false, "do so for every node below it too")
	version := addIfVersion(cmd, "the ACL")
	t.offerJSON(cmd)
	cmd.MarkFlagsMutuallyExclusive("recursive", "if-version")
	show := t.reading(func(root string) error {
		return t.forNodes(root, *recursive, func(path string) func() error { return t.showACL(path, *recursive) })
	})
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 1 {
			return show(cmd, args)
		}
		root, err := t.path(args[0])
		if err != nil {
			return err
		}
		acl, err := parseACL(args[1:])
		if err != nil {
			return UsageError{err}
		}
		return t.run(cmd.Context(), func() error {
			return t.forNodes(root, *recursive, func(path string) func() error {
				return errorOf(t.client.SetACLAsync(t.ctx, path, acl, *version))
			})
		})
	}
	return cmd
}

func (t *task) showACL(path string, named bool) (wait func() error) {
	future := t.client.ACLAsync(t.ctx, path)
	return func() error {
		acl, err := future.Wait()
		if err != nil {
			return err
		}
		shown := struct {
			Path     string   `json:"path"`
			ACL      []string `json:"acl"`
			Aversion int32    `json:"aversion"`
		}{path, formatACL(acl.Entries), acl.Aversion}
		if t.json || named {
			return t.print(shown, fmt.Sprintf("%s  %s", path, strings.Join(shown.ACL, " ")))
		}
		for _, entry := range shown.ACL {
			fmt.Fprintln(t.out, escape(entry))
		}
		return nil
	}
}

// forNodes makes a request for root, and if recursive for all below it.
func (t *task) forNodes(root string, recursive bool, request func(path string) (wait func() error)) error {
	if !recursive {
		return request(root)()
	}
	// All are found first, since a new ACL may hide what is below its node.
	var paths []string
	err := visit(t.client.Walk(t.ctx, root, client.WalkOptions{SkipData: true}), func(node client.Node, _ bool) error {
		paths = append(paths, node.Path)
		return nil
	})
	if err != nil && !errors.Is(err, client.ErrNoAuth) {
		return err
	}
	var requests pipeline
	for _, path := range paths {
		requests.add(ignoring(request(path), client.ErrNoNode))
	}
	return cmp.Or(requests.finish(), err)
}
