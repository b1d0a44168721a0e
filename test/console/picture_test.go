//go:build external

package console_test

import (
	"context"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/recipes"
)

var pictures = flag.String("pictures", "", "write a screenshot of each view, light and dark, to this `directory`")

func TestPictures(t *testing.T) {
	if *pictures == "" {
		t.Skip("give -pictures to take them")
	}
	b := open(t, startChromium(t), 3)
	run(b, chromedp.EmulateViewport(1100, 830))
	furnish(b.site)
	run(b, chromedp.Reload())
	b.waiters.Go(func() { keepBusy(t.Context(), b.client) })
	time.Sleep(31 * time.Second) // The charts fill up.
	for _, view := range []struct{ name, hash, sign string }{
		{"overview", "overview", "Members"},
		{"tree", "tree?path=/shop", "ACL"},
		{"children", "tree?path=/shop/orders", "of 100,000"},
		{"locks", "locks", "leads"},
		{"sessions", "sessions", "Lapses in"},
		{"session", "session?id=" + b.client.SessionID().String(), "watched path"},
	} {
		b.visit(view.hash)
		b.sees(view.sign)
		for _, scheme := range []string{"light", "dark"} {
			must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			}))
			png := run(b, chromedp.CaptureScreenshot())
			check(os.WriteFile(filepath.Join(*pictures, view.name+"-"+scheme+".png"), png, 0o644))
		}
	}
}

func furnish(s *site) {
	s.create("/shop", "{\n  \"currency\": \"EUR\",\n  \"maintenance\": false\n}")
	s.create("/shop/credentials", "", owner)
	s.create("/shop/stock", "")
	s.fill("/shop/orders", 100_000)
	must(s.client.WatchTree(s.Context(), "/shop/jobs"))
	for i, c := range []*client.Client{s.client, s.connect(1), s.connect(2)} {
		s.lock(c, "/shop/jobs/billing", fmt.Sprintf("worker-%d", i+1))
		s.campaign(c, "/shop/primary", fmt.Sprintf("db-%d.example.com:5432", i+1))
		pool := recipes.NewSemaphore(c, "/shop/uploads", 2)
		pool.SetLabel(fmt.Sprintf("web-%d", i+1))
		join(s, "/shop/uploads", pool.Acquire)
	}
}

func keepBusy(ctx context.Context, c *client.Client) {
	for step := 0.0; ctx.Err() == nil; step++ {
		for range int(20 + 10*math.Sin(step/90)) {
			c.GetAsync(ctx, "/shop")
		}
		_, _ = c.Set(ctx, "/shop/stock", fmt.Append(nil, step), client.AnyVersion) // It fails once the test ends.
		time.Sleep(20 * time.Millisecond)
	}
}
