package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/internal/pacer"
	"github.com/coordd/coordd/server"
)

func serveCommand(p Process) *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a server, alone or as a member of an ensemble",
		Long: `Run a server, alone or as a member of an ensemble, until SIGTERM or SIGINT.

Flags beat the environment, which beats the file. The cluster secret can also
be given in $` + envSecret + `.`,
		Example: `  coordd serve
  coordd serve --config /etc/zookeeper/conf/zoo.cfg
  coordd serve --id 1 --member 1=a:2888,2=b:2888,3=c:2888 --listen :2181 --cluster-secret-file cluster.secret`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := loadSettings(cmd, p)
			if err != nil {
				return err
			}
			if check {
				return printSettings(p.Stdout, settings)
			}
			relaxTimers()
			return serve(cmd.Context(), settings.Config, p.Getenv)
		},
	}
	addOptions(cmd)
	cmd.Flags().BoolVar(&check, "check", false, "print the effective settings and exit, changing nothing")
	return cmd
}

func serve(ctx context.Context, cfg server.Config, getenv func(string) string) error {
	srv, err := server.Start(cfg)
	if err != nil {
		return err
	}
	// Loading the snapshot left little garbage, so Go's own pace suited it better.
	if getenv("GOGC") == "" {
		pacing, stop := context.WithCancel(ctx)
		defer stop()
		go pacer.Run(pacing)
	}
	systemd := supervisor{getenv("NOTIFY_SOCKET"), cfg.Logger}
	// Readiness cannot wait for a quorum, or starting members one by one would hang at the first.
	systemd.tell("READY=1\nSTATUS=Waiting for a leader")
	for ready := srv.Ready(); ; ready = nil {
		select {
		case <-ready:
			systemd.tell("STATUS=Joined the ensemble")
			continue
		case <-ctx.Done():
		case <-srv.Done():
		}
		systemd.tell("STOPPING=1")
		return srv.Close()
	}
}
