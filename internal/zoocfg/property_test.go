package zoocfg_test

import (
	"fmt"
	"net"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"github.com/coordd/coordd/internal/zoocfg"
	"github.com/coordd/coordd/server"
)

func pick(t *rapid.T, label string, from ...string) string {
	return rapid.SampledFrom(from).Draw(t, label)
}

func TestLayoutDoesNotChangeMeaning(t *testing.T) {
	t.Chdir(t.TempDir())
	rapid.Check(t, func(rt *rapid.T) {
		want := loneConfig()
		want.DataDir = pick(rt, "dataDir", "data", "my data", "données", "数据", "a=b#c")
		want.LogDir = want.DataDir
		tick := rapid.IntRange(1, 100_000).Draw(rt, "tick")
		want.MinSessionTimeout = time.Duration(2*tick) * time.Millisecond
		want.MaxSessionTimeout = time.Duration(20*tick) * time.Millisecond
		pairs := [][2]string{{"dataDir", want.DataDir}, {"clientPort", "2181"}, {"tickTime", strconv.Itoa(tick)}}
		for i := range rapid.IntRange(2, 12).Draw(rt, "members") {
			m := server.Member{
				ID:       int64(i),
				Address:  net.JoinHostPort(pick(rt, "host", "zk_1.example", "10.0.0.1", "2001:db8::1"), strconv.Itoa(2888+i)),
				Observer: i > 0 && rapid.Bool().Draw(rt, "observer"),
			}
			role := pick(rt, "role", "", ":participant")
			if m.Observer {
				role = ":observer"
			}
			election, client := pick(rt, "election", "", ":3888"), pick(rt, "client", "", ";2181", ";0.0.0.0:2181")
			if election != "" {
				m.ElectionPort = 3888
			}
			if client != "" {
				m.ClientAddress = "0.0.0.0:2181"
			}
			line := m.Address + election + role + client
			pairs = append(pairs, [2]string{fmt.Sprint("server.", i), line})
			want.Members = append(want.Members, m)
		}
		want.ID = rapid.SampledFrom(want.Members).Draw(rt, "self").ID

		bom, eol := pick(rt, "bom", "", "\ufeff"), pick(rt, "eol", "\n", "\r\n", "\r")
		cfg := bom
		for _, pair := range rapid.Permutation(pairs).Draw(rt, "order") {
			cfg += pick(rt, "before", "", "  ", eol, "# note"+eol, "! note"+eol) + pair[0] +
				pick(rt, "separator", "=", " = ", ": ", "\t") + pair[1] + pick(rt, "after", "", " \t") + eol
		}
		files{"zoo.cfg": cfg, want.DataDir + "/myid": fmt.Sprint(bom, want.ID, pick(rt, "myid end", "", eol))}.write(t)

		s, err := zoocfg.Read("zoo.cfg")
		if err != nil {
			rt.Fatal(err)
		}
		got, err := s.Resolve()
		if err != nil || len(got.Warnings) > 0 || !reflect.DeepEqual(got.Config, want) {
			rt.Fatalf("%q\n got %+v, %v\nwant %+v", cfg, got, err, want)
		}
	})
}

// Whatever is typed, the outcome is a usable Config or a printable message.
func TestAnyValueIsUsableOrExplained(t *testing.T) {
	t.Chdir(t.TempDir())
	files{"data/myid": "2"}.write(t)
	rapid.Check(t, func(rt *rapid.T) {
		key := pick(rt, "key", "", "server.", "server.2", "clientPort", "clientPortAddress", "tickTime",
			"minSessionTimeout", "maxSessionTimeout", "snapSizeLimitInKb", "peerType", "4lw.commands.whitelist")
		value := rapid.OneOf(
			rapid.StringOf(rapid.Rune().Filter(func(c rune) bool { return c != '\n' && c != '\r' })),
			rapid.StringMatching(`-?[0-9]{1,20}`),
			rapid.StringMatching(`(b|\[|\]|::1|:|;|2181|0| |:observer){1,8}`),
		).Draw(rt, "value")
		files{"zoo.cfg": lone + three + key + pick(rt, "separator", "=", "") + value}.write(t)

		var got zoocfg.Result
		s, err := zoocfg.Read("zoo.cfg")
		if err == nil {
			got, err = s.Resolve()
		}
		messages := got.Warnings
		if err != nil {
			messages = strings.Split(err.Error(), "\n")
		}
		for _, m := range messages {
			if !strings.Contains(m, `"zoo.cfg"`) || strings.ContainsFunc(m, unicode.IsControl) {
				rt.Fatalf("message %q", m)
			}
		}
		if err != nil {
			return
		}
		c := got.Config
		_, _, err = net.SplitHostPort(c.Address)
		if err != nil || len(c.Members) < 3 || c.SnapshotBytes <= 0 ||
			c.MinSessionTimeout <= 0 || c.MinSessionTimeout > c.MaxSessionTimeout {
			rt.Fatalf("unusable: %+v", c)
		}
	})
}
