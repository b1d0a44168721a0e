// Coordd is a replicated coordination service for ZooKeeper clients.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/coordd/coordd/internal/cli"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	err := cli.Run(untilSignal(), cli.Process{Args: os.Args[1:], Getenv: os.Getenv, Stdout: os.Stdout, Stderr: os.Stderr})
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "coordd:", err)
	if errors.As(err, new(cli.UsageError)) {
		os.Exit(exitUsage)
	}
	os.Exit(exitFailure)
}

// untilSignal returns a context that the first SIGINT or SIGTERM cancels.
// The second ends the process, for when a clean stop hangs.
func untilSignal() context.Context {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-signals
		cancel()
		<-signals
		os.Exit(exitFailure)
	}()
	return ctx
}
