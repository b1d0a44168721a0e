package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/znode"
)

// previewRunes is how much of a node's data a tree shows.
const previewRunes = 60

func treeCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{Use: "tree [PATH]", Short: "Draw a node and all below it", Args: arguments(0, "PATH")}
	t := newTask(cmd, p)
	var depth depthFlag
	depth.add(cmd)
	withData := cmd.Flags().BoolP("data", "d", false, "show the start of each node's data, or with --json all of it")
	t.offerJSON(cmd)
	cmd.RunE = t.reading(func(root string) error {
		var drawing branches
		walk := t.client.Walk(t.ctx, root, client.WalkOptions{Depth: int(depth), SkipData: !*withData})
		return visit(walk, func(node client.Node, hidden bool) error {
			line := drawing.next(node)
			if hidden {
				return t.print(hiddenNode{node.Path, true}, line+"  (hidden by its ACL)")
			}
			if node.EphemeralOwner != 0 {
				line += "  (ephemeral)"
			}
			if !*withData {
				return t.print(describe(node.Path, node.Stat), line)
			}
			if len(node.Data) > 0 {
				line += " = " + preview(node.Data)
			}
			return t.print(describeWithData(node), line)
		})
	})
	return cmd
}

func preview(data []byte) string {
	text, runes := string(data), 0
	for i := range text {
		if runes++; runes > previewRunes {
			return text[:i] + "… (" + counted(len(data), "byte") + ")"
		}
	}
	return text
}

// branches draws the nodes of a walk as they come. It holds the ancestors of the
// next one, and how many children each has still to show.
type branches []branch

type branch struct {
	path string
	left int32
}

func (b *branches) next(node client.Node) string {
	parent, name, _ := znode.Split(node.Path)
	if len(*b) == 0 {
		*b = branches{{node.Path, node.NumChildren}}
		return node.Path
	}
	for len(*b) > 1 && (*b)[len(*b)-1].path != parent {
		*b = (*b)[:len(*b)-1]
	}
	var line strings.Builder
	for _, ancestor := range (*b)[:len(*b)-1] {
		line.WriteString(choose(ancestor.left > 0, "│   ", "    "))
	}
	own := &(*b)[len(*b)-1]
	own.left--
	line.WriteString(choose(own.left > 0, "├── ", "└── ") + name)
	*b = append(*b, branch{node.Path, node.NumChildren})
	return line.String()
}
