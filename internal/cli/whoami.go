package cli

import "github.com/spf13/cobra"

func whoamiCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{Use: "whoami", Short: "List the identities that ACLs see", Args: arguments(0)}
	t := newTask(cmd, p)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	t.offerJSON(cmd)
	cmd.RunE = t.reading(func(string) error {
		identities, err := t.client.WhoAmI(t.ctx)
		for _, identity := range identities {
			shown := struct {
				Scheme string `json:"scheme"`
				ID     string `json:"id"`
			}{identity.Scheme, identity.ID}
			if err := t.print(shown, shown.Scheme+":"+shown.ID); err != nil {
				return err
			}
		}
		return err
	})
	return cmd
}
