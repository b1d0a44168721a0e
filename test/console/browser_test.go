//go:build external

package console_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// A tab is a page of headless Chromium that shows a site's console.
type tab struct {
	*site
	ctx context.Context
}

func startChromium(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.StartTimeout(patience))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeBrowser := chromedp.NewContext(ctx)
	t.Cleanup(closeBrowser)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("start Chromium, which .ci/install installs: %v", err)
	}
	return ctx
}

func run[T any](b tab, action chromedp.Action[T]) T {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.Fatal(err)
	}
	return result
}

func (b tab) evaluate(script string) string {
	b.Helper()
	return run(b, chromedp.Evaluate[string]("String("+script+")"))
}

func (b tab) visit(hash string) { b.evaluate(fmt.Sprintf("location.hash = %q", hash)) }

// follow clicks the link with exactly this text.
func (b tab) follow(text string) {
	b.Helper()
	b.evaluate(fmt.Sprintf(`[...document.links].find(a => a.textContent === %q).click()`, text))
}

func (b tab) enter(text string) {
	b.Helper()
	b.evaluate(`[...document.querySelectorAll("input")].at(-1).focus()`)
	run(b, chromedp.KeyEvent(text+kb.Enter))
}

// sees waits until the page's text, with white space folded, matches each pattern.
func (b tab) sees(patterns ...string) (text string) {
	b.Helper()
	for _, pattern := range patterns {
		b.await(pattern, func() (string, bool) {
			text = strings.Join(strings.Fields(b.evaluate("document.body.innerText")), " ")
			return text, regexp.MustCompile(pattern).MatchString(text)
		})
	}
	return text
}
