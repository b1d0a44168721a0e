package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/client"
)

func statCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{Use: "stat PATH", Short: "Show a node's versions, times and owner", Args: arguments(1, "PATH")}
	t := newTask(cmd, p)
	t.offerJSON(cmd)
	cmd.RunE = t.reading(func(path string) error {
		stat, err := t.client.Stat(t.ctx, path)
		if err != nil {
			return err
		}
		if t.json {
			return printJSON(t.out, describe(path, stat))
		}
		row := func(name, format string, args ...any) {
			fmt.Fprintf(t.out, "%-12s %s\n", name, fmt.Sprintf(format, args...))
		}
		row("path", "%s", escape(path))
		row("data", "%s, version %d", counted(int(stat.DataLength), "byte"), stat.Version)
		row("children", "%d, version %d, pzxid %v", stat.NumChildren, stat.Cversion, stat.Pzxid)
		row("ACL", "version %d", stat.Aversion)
		row("created", "%s, czxid %v", timestamp(stat.Ctime), stat.Czxid)
		row("modified", "%s, mzxid %v", timestamp(stat.Mtime), stat.Mzxid)
		row("ephemeral", "%s", choose(stat.EphemeralOwner == 0, "no", "yes, of session "+stat.EphemeralOwner.String()))
		return nil
	})
	return cmd
}

func timestamp(millis int64) string {
	return time.UnixMilli(millis).UTC().Format("2006-01-02T15:04:05.000Z")
}

// A jsonNode has zxids and sessions as strings, since many readers of JSON round
// numbers of 64 bits.
type jsonNode struct {
	Path string `json:"path"`
	jsonData
	DataLength     int32  `json:"data_length"`
	NumChildren    int32  `json:"num_children"`
	Version        int32  `json:"version"`
	Cversion       int32  `json:"cversion"`
	Aversion       int32  `json:"aversion"`
	Ctime          string `json:"ctime"`
	Mtime          string `json:"mtime"`
	Czxid          string `json:"czxid"`
	Mzxid          string `json:"mzxid"`
	Pzxid          string `json:"pzxid"`
	EphemeralOwner string `json:"ephemeral_owner,omitempty"`
}

func describe(path string, stat client.Stat) jsonNode {
	return jsonNode{
		Path: path, DataLength: stat.DataLength, NumChildren: stat.NumChildren,
		Version: stat.Version, Cversion: stat.Cversion, Aversion: stat.Aversion,
		Ctime: timestamp(stat.Ctime), Mtime: timestamp(stat.Mtime),
		Czxid: stat.Czxid.String(), Mzxid: stat.Mzxid.String(), Pzxid: stat.Pzxid.String(),
		EphemeralOwner: choose(stat.EphemeralOwner == 0, "", stat.EphemeralOwner.String()),
	}
}

func describeWithData(node client.Node) jsonNode {
	described := describe(node.Path, node.Stat)
	described.jsonData = dataAsJSON(node.Data)
	return described
}
