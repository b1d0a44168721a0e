//go:build external

package differential

import (
	"archive/zip"
	"encoding/json"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/coordd/coordd/test/ensemble"
)

// These tests take the names from ZooKeeper itself, and fail if the manual
// passes one over.

func need[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// captures fails if there are fewer than least, since the pattern has then gone stale.
func captures(t *testing.T, pattern, text string, least int) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if slices.Sort(found); len(slices.Compact(slices.Clone(found))) < least {
		t.Fatalf("%s finds only %q", pattern, found)
	}
	return slices.Compact(found)
}

// section returns the part of a page under a heading of the second level.
func section(t *testing.T, page, heading string) string {
	_, text, _ := strings.Cut(string(need(os.ReadFile("../../docs/"+page))(t)), "\n## "+heading+"\n")
	text, _, _ = strings.Cut(text, "\n## ")
	return text
}

func disassemble(t *testing.T, class string) string {
	javap := exec.Command(ensemble.Require(t, "javap"), "-p", "-c", "-constants", "-cp", ensemble.ZooKeeperClassPath(t), "org.apache.zookeeper."+class)
	return string(need(javap.Output())(t))
}

func TestManualHasEveryOpcode(t *testing.T) {
	t.Parallel()
	listed := captures(t, `(\w+)`, strings.Join(captures(t, `(?m)^\|[^|]*\|([^|]*)\|`, section(t, "compatibility.md", "Requests"), 5), " "), 30)
	for _, opcode := range captures(t, `int (\w+) =`, disassemble(t, "ZooDefs$OpCode"), 30) {
		if !slices.Contains(listed, opcode) {
			t.Errorf("the manual lacks the opcode %s", opcode)
		}
	}
}

// notForServers are read by ZooKeeper's client and test tools, or are not keys.
var notForServers = strings.Fields(`client.secure disableAutoWatchReset request.timeout sasl.client sasl.client.* sasl.clientconfig
	configuration controllerPort version ssl. participant observer`)

func TestManualHasEveryKey(t *testing.T) {
	t.Parallel()
	keys := captures(t, `// String ([\w.]+)\n.*String\.equals:`, disassemble(t, "server.quorum.QuorumPeerConfig"), 40)
	jar := need(zip.OpenReader(filepath.SplitList(ensemble.ZooKeeperClassPath(t))[1]))(t)
	defer jar.Close()
	// A string in a class file is the tag 1, two bytes of length, and the text.
	property := regexp.MustCompile(`(?s)\x01\x00(.)((?:zookeeper|znode|jute|readonlymode)\.[\w.-]+)`)
	for _, file := range jar.File {
		if strings.HasSuffix(file.Name, ".class") {
			for _, match := range property.FindAllStringSubmatch(string(need(fs.ReadFile(jar, file.Name))(t)), -1) {
				keys = append(keys, strings.TrimPrefix(match[2][:min(int(match[1][0]), len(match[2]))], "zookeeper."))
			}
		}
	}
	if slices.Sort(keys); len(slices.Compact(slices.Clone(keys))) < 200 {
		t.Fatalf("found only %q", keys)
	}
	listed := append(captures(t, "`([\\w.-]+\\*?)`", section(t, "configuration.md", "zoo.cfg"), 200), notForServers...)
	for _, key := range slices.Compact(keys) {
		if !slices.ContainsFunc(listed, func(pattern string) bool {
			prefix, family := strings.CutSuffix(pattern, "*")
			return key == pattern || family && strings.HasPrefix(key, prefix)
		}) {
			t.Errorf("the manual lacks the key %s", key)
		}
	}
}

// adminServer starts a lone server, and returns its client address and a way to get a page.
func adminServer(t *testing.T, start func(testing.TB, int, ...ensemble.Option) *ensemble.Ensemble) (string, func(path string) string) {
	address := ensemble.ReserveAddr(t)
	host, port, _ := net.SplitHostPort(address)
	m := start(t, 1, ensemble.Config("admin.enableServer=true", "admin.serverAddress="+host, "admin.serverPort="+port),
		ensemble.JVMFlags("-cp", ensemble.ZooKeeperClassPath(t)+":/usr/share/java/servlet-api.jar")).Leader()
	return m.Addr, func(path string) string {
		response := need(http.Get("http://" + address + path))(t)
		defer response.Body.Close()
		return string(need(io.ReadAll(response.Body))(t))
	}
}

func TestEveryCommandIsAnsweredAndInTheManual(t *testing.T) {
	t.Parallel()
	_, zookeeper := adminServer(t, ensemble.ZooKeeper)
	address, coordd := adminServer(t, ensemble.Coordd)
	listed := captures(t, "`(\\w+)`", section(t, "monitoring.md", "Commands"), 40)

	for _, word := range captures(t, `// String ([a-z]{4})\n.*Map\.put:`, disassemble(t, "server.command.FourLetterCommands"), 18) {
		answer, err := ensemble.FourLetterWord(address, word)
		if err != nil || answer == "" && word != "hash" || !slices.Contains(listed, word) { // A lone server has no digests.
			t.Errorf("%s is not in the manual, or not answered: %q, %v", word, answer, err)
		}
	}

	const link = `href="/commands/(\w+)"`
	names := captures(t, link, zookeeper("/commands"), 28)
	if ours := captures(t, link, coordd("/commands"), 1); !slices.Equal(ours, names) {
		t.Errorf("coordd has the commands %q, and ZooKeeper %q", ours, names)
	}
	for _, name := range names {
		if !slices.Contains(listed, name) {
			t.Errorf("the manual lacks the command %s", name)
		}
		// These are refused, or have a field for each detail of Java.
		if slices.Contains(strings.Fields("restore snapshot environment monitor system_properties"), name) {
			continue
		}
		var want, got map[string]json.RawMessage
		if json.Unmarshal([]byte(zookeeper("/commands/"+name)), &want) != nil || json.Unmarshal([]byte(coordd("/commands/"+name)), &got) != nil {
			t.Fatalf("%s is not answered in JSON", name)
		}
		for field := range want {
			if got[field] == nil && !slices.Contains(listed, field) {
				t.Errorf("%s lacks the field %s, and the manual does not say so", name, field)
			}
		}
	}
}
