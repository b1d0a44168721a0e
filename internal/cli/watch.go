package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/client"
)

var eventNames = map[client.EventType]string{
	client.Created: "created", client.Deleted: "deleted", client.DataChanged: "changed",
	client.ChildrenChanged: "children", client.Gap: "gap",
}

type jsonEvent struct {
	Event string `json:"event"`
	Path  string `json:"path"`
	Zxid  string `json:"zxid,omitempty"`
}

func watchCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch PATH",
		Short: "Print a node's changes as they happen",
		Long: `Print a line whenever the node is created, changed or deleted, or gains or loses
children, until interrupted. It need not exist yet. A line that says "gap" marks
where events may have been missed, as after a lost connection.`,
		Example: `  coordd watch --recursive /services
  coordd watch --count 1 /app/config && reload`,
		Args: arguments(1, "PATH"),
	}
	t := newTask(cmd, p)
	recursive := cmd.Flags().BoolP("recursive", "r", false, "report on every node below it too")
	count := cmd.Flags().UintP("count", "n", 0, "exit after this `number` of lines")
	t.offerJSON(cmd)
	cmd.RunE = t.reading(func(path string) error {
		watch := t.client.Watch
		if *recursive {
			watch = t.client.WatchTree
		}
		events, err := watch(t.ctx, path)
		if err != nil {
			return err
		}
		t.notef("Watching %s", path)
		printed := uint(0)
		for event := range events {
			if event.Type == client.Ended {
				return event.Err
			}
			shown := jsonEvent{eventNames[event.Type], cmp.Or(event.Path, path), choose(event.Zxid > 0, event.Zxid.String(), "")}
			if err := cmp.Or(t.print(shown, fmt.Sprintf("%-8s %s", shown.Event, shown.Path)), t.out.Flush()); err != nil {
				return err
			}
			if printed++; printed == *count {
				return nil
			}
		}
		if *count > 0 { // What the caller waited for has not happened.
			return t.ctx.Err()
		}
		return nil
	})
	return cmd
}
