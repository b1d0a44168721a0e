package cli_test

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/cli"
)

// comparison is the part of the JSON that the tests read.
type comparison struct {
	Algorithm, Outcome  string
	Predicted, Messages float64
	Mutex               struct {
		Entries, IdleMessagesPerSecond float64
		MeanWaitMillis                 *float64
	}
	Election struct {
		Leader     int
		TimeMillis *float64
	}
	Ensemble *struct{ ReplicationMessages, IdleReplicationMessagesPerSecond float64 }
	Snapshot struct{ Cut, Result string }
	Faults   []struct {
		Fault                           string
		CarriedOn, Stalled, BrokeSafety int
	}
}

func compare(t *testing.T, args string) map[string]comparison {
	t.Helper()
	out, _, err := run(t, nil, "compare "+args+" --json")
	var reports []struct{ Algorithms []comparison }
	if err = errors.Join(err, json.Unmarshal([]byte(out), &reports)); err != nil {
		t.Fatal(err)
	}
	rows := map[string]comparison{}
	for _, report := range reports {
		for _, row := range report.Algorithms {
			rows[row.Algorithm] = row
		}
	}
	return rows
}

const classicMutexes = "--algorithm central,lamport,ricart-agrawala,ricart-token,token-ring,voting"

func TestCompareCountsWhatTheFormulasSay(t *testing.T) {
	for _, tc := range []struct {
		network string
		n       float64
	}{{"", 2}, {"--seed 9", 7}, {"--tcp", 3}} {
		flags := fmt.Sprint(" --trials 1 --nodes ", tc.n, " ", tc.network)
		rows := compare(t, "snapshot"+flags)
		maps.Copy(rows, compare(t, "mutex "+classicMutexes+flags))
		maps.Copy(rows, compare(t, "election --algorithm chang-roberts,bully"+flags))
		for name, want := range map[string]float64{
			"central": 3, "lamport": 3 * (tc.n - 1), "ricart-agrawala": 2 * (tc.n - 1), "chang-roberts": 3*tc.n - 1,
			"bank-snapshot": rows["bank-snapshot"].Predicted,
		} {
			if row := rows[name]; row.Messages != want || row.Predicted != want || row.Outcome != "carried on" || want == 0 {
				t.Errorf("%v: %+v, want %v messages", tc, row, want)
			}
		}
		for _, name := range []string{"ricart-token", "token-ring", "voting"} {
			if row := rows[name]; row.Mutex.Entries != 20*tc.n || row.Outcome != "carried on" || (row.Mutex.IdleMessagesPerSecond > 0) != (name == "token-ring") {
				t.Errorf("%v: %+v", tc, row)
			}
		}
		if row := rows["bully"]; row.Election.Leader != int(tc.n)-1 {
			t.Errorf("%v: %+v", tc, row)
		}
		wantText(t, rows["bank-snapshot"].Snapshot.Result, fmt.Sprintf("$%v.00 interest on $%v,000.00", 30*tc.n, tc.n))
	}
}

func TestCompareWithoutContention(t *testing.T) {
	rows := compare(t, "mutex --fault none --contenders 1 --entries 10 "+classicMutexes)
	// The token comes once, and stays.
	if token, voting := rows["ricart-token"], rows["voting"]; token.Messages != 0.5 || voting.Messages != 15 || len(voting.Faults) > 0 {
		t.Errorf("got %+v and %+v", token, voting)
	}
}

func TestCompareCountsMessagesThatFollowTheLastExit(t *testing.T) {
	if row := compare(t, "mutex --fault none --contenders 1 --entries 1 --hold 0 "+classicMutexes)["voting"]; row.Messages != 15 {
		t.Errorf("got %+v", row)
	}
}

func TestCompareShowsBrokenAssumptions(t *testing.T) {
	if rows := compare(t, "mutex --fault none --loss 0.2"); rows["central"].Outcome != "stalled" || rows["coordd-lock"].Ensemble != nil {
		t.Errorf("with loss: %+v", rows)
	}
	if row := compare(t, "snapshot --fault no-fault --reorder --trials 30")["bank-snapshot"]; row.Faults[0].BrokeSafety == 0 || row.Faults[0].CarriedOn == 0 {
		t.Errorf("with reordering: %+v", row)
	}
}

func TestCompareElectsAmongAThousand(t *testing.T) {
	for name, row := range compare(t, "election --nodes 1000 --fault none --algorithm chang-roberts,bully") {
		if row.Election.Leader != 999 || row.Messages > row.Predicted {
			t.Errorf("%s: %+v", name, row)
		}
	}
}

func TestCompareRunsTheRecipes(t *testing.T) {
	t.Parallel()
	rows := compare(t, "mutex --nodes 2 --tcp --fault none --algorithm coordd-lock")
	maps.Copy(rows, compare(t, "election --nodes 2 --tcp --fault leader-crash"))
	for name, faults := range map[string]int{"coordd-lock": 0, "coordd-election": 1} {
		row := rows[name]
		if row.Outcome != "carried on" || row.Messages > row.Predicted || row.Ensemble.ReplicationMessages == 0 || len(row.Faults) != faults {
			t.Errorf("%s: %+v", name, row)
		}
		for _, tally := range row.Faults {
			if tally.CarriedOn != 1 {
				t.Errorf("%s: %+v", name, tally)
			}
		}
	}
	lock := rows["coordd-lock"]
	if lock.Mutex.Entries != 40 || *lock.Mutex.MeanWaitMillis <= 0 || lock.Ensemble.IdleReplicationMessagesPerSecond == 0 {
		t.Errorf("got %+v", lock)
	}
	if row := rows["coordd-election"]; row.Messages != 22 || *row.Election.TimeMillis <= 0 {
		t.Errorf("got %+v", row)
	}
}

func TestCompareKeepsRealTimesFromSimulatedOnes(t *testing.T) {
	t.Parallel()
	rows := compare(t, "election --nodes 40 --fault none")
	if row := rows["coordd-election"]; row.Messages != 212 || row.Predicted != 212 || row.Election.TimeMillis != nil || rows["bully"].Election.TimeMillis == nil {
		t.Errorf("got %+v", rows)
	}
}

func TestTheManualShowsTheCurrentComparison(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/algorithms.md")
	if err != nil {
		t.Fatal(err)
	}
	var tables []string
	for _, family := range []string{"mutex", "election", "snapshot"} {
		_, shown, _ := strings.Cut(string(manual), "$ coordd compare "+family+"\n")
		shown, _, _ = strings.Cut(shown, "```")
		tables = append(tables, shown)
	}
	out, _, err := run(t, nil, "compare")
	if shown := strings.Join(tables, "\n"); err != nil || !slices.EqualFunc(strings.Split(shown, "\n"), strings.Split(out, "\n"), showsLine) {
		t.Errorf("%v; the manual should show:\n%s", err, out)
	}
}

// recipeCosts picks out a recipe's name and formula, its predicted and counted
// messages, and the figures that depend on the machine.
var recipeCosts = regexp.MustCompile(`^(coordd-\w+ .*?  )(\d+)  +([\d.]+)  +(\d.*)$`)

// showsLine wants the same text, but for what varies between real runs. There the
// manual's count must be near this one, and neither may pass the prediction.
func showsLine(manual, current string) bool {
	a, b := recipeCosts.FindStringSubmatch(manual), recipeCosts.FindStringSubmatch(current)
	if a == nil || b == nil {
		return manual == current
	}
	number := func(text string) float64 {
		n, _ := strconv.ParseFloat(text, 64)
		return n
	}
	form := func(figures string) []string {
		return strings.Fields(regexp.MustCompile(`[\d.]+`).ReplaceAllString(figures, "0"))
	}
	least, most := min(number(a[3]), number(b[3])), max(number(a[3]), number(b[3]))
	return a[1] == b[1] && a[2] == b[2] && most <= number(a[2]) && most < 2*least && slices.Equal(form(a[4]), form(b[4]))
}

// svgText returns the words in a picture, which must be well formed.
func svgText(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	var svg struct {
		XMLName xml.Name `xml:"http://www.w3.org/2000/svg svg"`
		Text    []string `xml:"text"`
	}
	if err = errors.Join(err, xml.Unmarshal(content, &svg)); err != nil || strings.Contains(string(content), "NaN") {
		t.Fatalf("%v in:\n%s", err, content)
	}
	return strings.Join(svg.Text, " | ")
}

func TestComparePictures(t *testing.T) {
	t.Chdir(t.TempDir())
	for args, words := range map[string][]string{
		"mutex --nodes 3 --entries 1 --algorithm lamport --fault none --diagram":           {"peer 2", "waiting", "holding", "request", "ack", "release"},
		"mutex --algorithm token-ring --fault none --diagram":                              {"The first 200 messages", "token"},
		"mutex --algorithm ricart-token --fault waiter-crash --trials 2 --diagram":         {"waiter-crash: stalled", "crash", "token", "not received"},
		"mutex --algorithm central --loss 1 --fault none --contenders 1 --diagram":         {"waiting"},
		"election --algorithm bully --fault restart --trials 1 --diagram":                  {"broke safety", "leading", "restart"},
		"snapshot --algorithm bank-clocks --nodes 3 --seed 5 --fault none --diagram":       {"The cut is inconsistent", "orphan", "in transit", "| cut"},
		"mutex --entries 1 --contenders 3 --fault none --algorithm voting,central --chart": {"messages per entry", "| 32 |", "voting", "central"},
		"election --fault none --chart":                                                    {"bully", "coordd-election, clients", "coordd-election, replication"},
		"election --algorithm coordd-election --fault none --diagram":                      {"over loopback TCP", "leading", "not drawn"},
		"election --algorithm bully --fault partition --trials 1 --diagram":                {"broke safety", "cut off"},
		"snapshot --nodes 100 --fault none --chart":                                        {"markers", "| 100 |"},
	} {
		if _, _, err := run(t, nil, "compare "+args+" picture.svg"); err != nil {
			t.Fatal(err)
		}
		wantText(t, svgText(t, "picture.svg"), words...)
	}
}

func TestCompareRefusesBadFlags(t *testing.T) {
	t.Chdir(t.TempDir())
	for args, want := range map[string]string{
		"mutx":                         `unknown command "mutx"`,
		"--nodes 1":                    "--nodes must be from 2 to 100, not 1",
		"election --nodes 1001":        "to 1000, not 1001",
		"--tcp --nodes 33":             "with --tcp, --nodes must be from 2 to 32",
		"--tcp --loss 0.1":             "--loss is for the simulator",
		"--loss 5":                     "--loss must be from 0 to 1",
		"--loss NaN":                   "not NaN",
		"--delay 0s":                   "--delay must be from 1µs",
		"mutex --contenders 6":         "--contenders must be from 0 to 5",
		"mutex --hold -1s":             "--hold must be",
		"snapshot --initiators 0":      "--initiators must be from 1",
		"election --algorithm central": `"central" is not one of chang-roberts, bully`,
		"election --algorithm=":        "--algorithm is empty",
		"mutex --algorithm coordd-lock --reorder":          "coordd-lock runs over real TCP",
		"mutex --fault fire":                               `"fire" is not one of idle-crash`,
		"mutex --diagram d.svg":                            "needs one --algorithm",
		"mutex --nodes 13 --diagram d":                     "with --diagram, --nodes",
		"election --algorithm bully --diagram d --chart d": "the same file",
	} {
		out, _, err := run(t, nil, "compare "+args)
		if !errors.As(err, new(cli.UsageError)) || out != "" {
			t.Fatalf("%s: output %q, error %v", args, out, err)
		}
		wantText(t, err.Error(), want)
	}
}

func TestCompareStopsWhenAsked(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, args := range [][]string{{"compare", "mutex"}, {"compare", "election", "--tcp"}, {"compare", "mutex", "--algorithm", "coordd-lock"}} {
		if err := cli.Run(ctx, cli.Process{Args: args, Stdout: io.Discard, Stderr: io.Discard}); !errors.Is(err, context.Canceled) {
			t.Errorf("%v: got %v", args, err)
		}
	}
}
