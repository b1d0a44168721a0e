package server

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/coordd/coordd/internal/consensus"
)

// CheckSeed returns the error that Seed would find in cfg and its directories.
// It changes nothing.
func CheckSeed(cfg Config) error {
	cfg = cfg.withDefaults()
	if err := cfg.check(); err != nil {
		return err
	}
	err := consensus.CheckSeed(cfg.consensus())
	if errors.Is(err, consensus.ErrSecretRequired) {
		return fmt.Errorf("%w; %s", err, howToMakeSecret)
	}
	return err
}

// Seed prepares an empty voter to found a new ensemble with the snapshot that
// encode writes, once a majority of the voters are up. The others must be empty.
// It is the last step of `coordd import`, `restore` and `recover`.
func Seed(ctx context.Context, cfg Config, encode func(io.Writer) error) error {
	if err := CheckSeed(cfg); err != nil {
		return err
	}
	return consensus.Seed(ctx, cfg.withDefaults().consensus(), encode)
}
