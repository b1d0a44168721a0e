// Coordd is a replicated coordination service for ZooKeeper clients.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/coordd/coordd/internal/cli"
)

func main() {
	signals := make(chan os.Signal, 2)
	err := cli.Run(untilSignal(signals), cli.Process{
		Args: os.Args[1:], Getenv: os.Getenv, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		TakeSignals: func(c chan<- os.Signal, taken ...os.Signal) {
			signal.Notify(c, taken...)
			signal.Stop(signals)
		},
	})
	os.Exit(cli.Report(os.Stderr, err))
}

// untilSignal returns a context that the first SIGINT or SIGTERM cancels.
// The second ends the process, for when a clean stop hangs.
func untilSignal(signals chan os.Signal) context.Context {
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-signals
		cancel()
		<-signals
		os.Exit(cli.ExitFailure)
	}()
	return ctx
}
