// Coordd is a replicated coordination service for ZooKeeper clients.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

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
	code := cli.Report(os.Stderr, err)
	if code == cli.ExitInterrupted {
		dieOfInterrupt()
	}
	os.Exit(code)
}

// dieOfInterrupt ends a shell's loop around the command too, which no exit code
// does. It returns if the process was started with SIGINT ignored.
func dieOfInterrupt() {
	signal.Reset(os.Interrupt)
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(os.Interrupt) == nil {
		time.Sleep(time.Second)
	}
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
