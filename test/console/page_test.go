//go:build external

package console_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/recipes"
)

func open(t *testing.T, browser context.Context, voters int) tab {
	b := tab{newSite(t, voters), browser}
	run(b, chromedp.Navigate(strings.TrimSuffix(b.url, "console/")))
	b.sees("Members")
	return b
}

func TestPage(t *testing.T) {
	browser := startChromium(t)
	t.Run("members and charts", func(t *testing.T) { testOverview(open(t, browser, 3)) })
	t.Run("hostile text", func(t *testing.T) { testHostileText(open(t, browser, 1)) })
	t.Run("ACLs", func(t *testing.T) { testACLs(open(t, browser, 1)) })
	t.Run("100,000 children", func(t *testing.T) { testManyChildren(open(t, browser, 1)) })
	t.Run("a lock changes hands", func(t *testing.T) { testHandOver(open(t, browser, 1)) })
	t.Run("another site", func(t *testing.T) { testAnotherSite(open(t, browser, 1)) })
}

func testOverview(b tab) {
	b.sees("Members quorum", `(healthy .*){3}`, `leader 127`)
	b.await("the charts to move", func() (string, bool) {
		b.create("/n", "", client.Sequential)
		values := b.evaluate(`[...document.querySelectorAll(".chart strong")].map(e => e.textContent)`)
		return values, regexp.MustCompile(`^[1-9].*,[1-9].*,[1-9].*s$`).MatchString(values)
	})
	if outside := b.evaluate(`performance.getEntriesByType("resource").map(e => e.name).filter(url => !url.startsWith(location.origin))`); outside != "" {
		b.Errorf("the page loaded %s", outside)
	}
	check(b.ensemble.Stop(2))
	b.sees(`2 no answer`)
	check(b.client.Close())
	b.ensemble.Isolate(0)
	b.sees("no quorum", "may be out of date")
	check(b.ensemble.Stop(0))
	b.sees("no answer from this member")
}

func testHostileText(b tab) {
	const name = `<img src=x onerror=window.ran=1>"'&amp;#?%2F+=`
	const data = `</pre><script>window.ran=1</script><svg onload="window.ran=1">`
	b.create("/"+name, data)
	b.lock(b.client, "/"+name, data)
	must(b.client.Watch(b.Context(), "/"+name))
	b.create("/gpj.\u202eexe", "\x1b[2J")
	b.create("/binary", "\xff<b>")
	staysText := func(texts ...string) {
		b.Helper()
		for _, text := range texts {
			b.sees(regexp.QuoteMeta(text))
		}
		if got := b.evaluate(`window.ran ?? document.querySelector("main :is(img, script, svg, b)")`); got != "null" {
			b.Errorf("text took effect: %s", got)
		}
	}
	b.sees(regexp.QuoteMeta(name), regexp.QuoteMeta(data))
	b.follow("Tree")
	staysText(name, `gpj.\u202eexe`)
	b.follow(name)
	staysText(name, data)
	b.follow("Locks")
	staysText("holds " + data)
	b.follow(b.client.SessionID().String())
	staysText("1 ephemeral node", name+"/_c_", name+" persistent")
	b.visit("tree?path=/gpj.%E2%80%AEexe")
	staysText(`\u001b[2J`)
	b.visit("tree?path=/binary")
	staysText("ff 3c 62 3e |.<b>|")
	b.visit("session?id=" + data)
	staysText("hexadecimal")
	if got := b.evaluate(`(() => { try { document.body.innerHTML = "x" } catch (e) { return e.name } })()`); got != "TypeError" {
		b.Errorf("the browser let a string become markup: %s", got)
	}
}

func testACLs(b tab) {
	b.create("/app/key", "the data")
	b.visit("tree?path=/app/key")
	b.sees("the data")
	must(b.client.SetACL(b.Context(), "/app", ownerOnly, client.AnyVersion))
	if text := b.sees("An ACL keeps this"); strings.Contains(text, "the data") {
		b.Errorf("the data is still shown: %s", text)
	}
	b.follow("/")
	b.sees("app ?protected")
}

func testManyChildren(b tab) {
	b.fill("/many", 100_000)
	b.visit("tree?path=/many")
	b.sees("100,000 children", "1–100 of 100,000", "n000099")
	b.follow("Next")
	b.sees("101–200 of", "n000100")
	b.follow("Last")
	b.sees("99,901–100,000 of", "n099999")
	b.enter("n05432")
	b.sees("54,321–54,420 of", "n054320")
	b.evaluate(`document.querySelector("[name=path]").focus()`)
	run(b, chromedp.KeyEvent("/half-typed"))
	b.create("/many/n054320-new", "")
	b.sees("100,001 children", "n054320-new")
	if got := b.evaluate(`[document.querySelectorAll("tbody tr").length, document.activeElement.value]`); got != "100,/half-typed" {
		b.Errorf("after a refresh, the rows and the field are %s", got)
	}
}

func testHandOver(b tab) {
	first := recipes.NewLock(b.client, "/job")
	first.SetLabel("first")
	grant, other := must(first.Lock(b.Context())), b.connect(0)
	b.lock(other, "/job", "second")
	b.campaign(other, "/primary", "candidate")
	b.sees(`/job ?lock first \d+ s ago 1 /primary ?election candidate \d+ s ago 0`)
	b.follow("Locks")
	b.sees(fmt.Sprintf("holds first exclusive %v %d .* waits · 1 second", b.client.SessionID(), grant.Token()), "leads candidate")
	check(grant.Release(b.Context()))
	b.sees("0 waiting .* holds second")
	b.follow("Sessions")
	b.sees("2 sessions", other.SessionID().String()+` 127.0.0.1:\d+ 10 s \d+ s 2`)
}

func testAnotherSite(b tab) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><body><script>
			const say = text => document.body.append(text + " ");
			for (const mode of ["cors", "no-cors"]) fetch("%[1]sapi/node", {mode}).then(() => say("READ"), () => say("refused"));
			</script><script src="%[1]sdom.js" onload="say('READ')" onerror="say('refused')"></script>`, b.url)
	}))
	defer elsewhere.Close()
	run(b, chromedp.Navigate(elsewhere.URL))
	if text := b.sees(`(\w+ ){2}\w+`); text != "refused refused refused" {
		b.Errorf("another site got %q", text)
	}
}
