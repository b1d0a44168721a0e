package compare

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// All compares the families, side by side unless their times are real.
func All(ctx context.Context, families []*Family, o Options) ([]*Report, error) {
	reports := make([]*Report, len(families))
	var jobs []func(context.Context) error
	for i, f := range families {
		jobs = append(jobs, func(ctx context.Context) (err error) {
			reports[i], err = f.Compare(ctx, o)
			return err
		})
	}
	atOnce := len(jobs)
	if o.TCP {
		atOnce = 1
	}
	return reports, runAll(ctx, jobs, atOnce)
}

// runAll stops at the first error.
func runAll(ctx context.Context, jobs []func(context.Context) error, atOnce int) error {
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(atOnce)
	for _, job := range jobs {
		running.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return job(ctx)
		})
	}
	return running.Wait()
}
