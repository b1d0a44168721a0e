package cli

import (
	"context"
	"errors"
	"time"

	"github.com/schollz/progressbar/v3"
)

// byteProgress returns a writer that shows how much has been written to it, on
// a terminal, until it is closed. The size is -1 if unknown.
func byteProgress(p Process, label string, size int64) *progressbar.ProgressBar {
	return newProgress(p, label, size, progressbar.OptionShowBytes(true))
}

// nodeProgress is byteProgress for a count of znodes.
func nodeProgress(p Process, label string) *progressbar.ProgressBar {
	return newProgress(p, label, -1, progressbar.OptionShowIts(), progressbar.OptionSetItsString("znodes"))
}

func newProgress(p Process, label string, size int64, unit ...progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(size, append(unit,
		progressbar.OptionSetVisibility(isTerminal(p.Stderr)), progressbar.OptionSetWriter(p.Stderr),
		progressbar.OptionSetDescription(label), progressbar.OptionShowCount(), progressbar.OptionClearOnFinish(),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0))...)
}

// interrupted says where a job stands if it was a signal that ended it.
func interrupted(err error, outcome string) error {
	if errors.Is(err, context.Canceled) {
		return reworded{"interrupted; " + outcome, err}
	}
	return err
}
