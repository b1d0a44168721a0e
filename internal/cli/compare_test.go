package cli_test

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/cli"
)

// comparison is the part of the JSON that the tests read.
type comparison struct {
	Algorithm, Outcome  string
	Predicted, Messages float64
	Mutex               struct{ Entries, IdleMessagesPerSecond float64 }
	Election            struct{ Leader int }
	Snapshot            struct{ Cut, Result string }
	Faults              []struct {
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

func TestCompareCountsWhatTheFormulasSay(t *testing.T) {
	for _, tc := range []struct {
		network string
		n       float64
	}{{"", 2}, {"--seed 9", 7}, {"--tcp", 3}} {
		rows := compare(t, fmt.Sprint("--trials 1 --nodes ", tc.n, " ", tc.network))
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
	rows := compare(t, "mutex --fault none --contenders 1 --entries 10")
	// The token comes once, and stays.
	if token, voting := rows["ricart-token"], rows["voting"]; token.Messages != 0.5 || voting.Messages != 15 || len(voting.Faults) > 0 {
		t.Errorf("got %+v and %+v", token, voting)
	}
}

func TestCompareCountsMessagesThatFollowTheLastExit(t *testing.T) {
	if row := compare(t, "mutex --fault none --contenders 1 --entries 1 --hold 0")["voting"]; row.Messages != 15 {
		t.Errorf("got %+v", row)
	}
}

func TestCompareShowsBrokenAssumptions(t *testing.T) {
	if row := compare(t, "mutex --fault none --loss 0.2")["central"]; row.Outcome != "stalled" {
		t.Errorf("with loss: %+v", row)
	}
	if row := compare(t, "snapshot --fault no-fault --reorder --trials 30")["bank-snapshot"]; row.Faults[0].BrokeSafety == 0 || row.Faults[0].CarriedOn == 0 {
		t.Errorf("with reordering: %+v", row)
	}
}

func TestCompareElectsAmongAThousand(t *testing.T) {
	for name, row := range compare(t, "election --nodes 1000 --fault none") {
		if row.Election.Leader != 999 || row.Messages > row.Predicted {
			t.Errorf("%s: %+v", name, row)
		}
	}
}

func TestTheManualShowsTheCurrentComparison(t *testing.T) {
	manual, err := os.ReadFile("../../docs/algorithms.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{"compare mutex", "compare election", "compare snapshot"} {
		out, _, err := run(t, nil, line)
		if want := "$ coordd " + line + "\n" + out + "```"; err != nil || !strings.Contains(string(manual), want) {
			t.Errorf("%v; the manual lacks:\n%s", err, want)
		}
	}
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
		"mutex --fault fire":           `"fire" is not one of idle-crash`,
		"mutex --diagram d.svg":        "needs one --algorithm",
		"mutex --nodes 13 --diagram d": "with --diagram, --nodes",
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
	for _, args := range [][]string{{"compare", "mutex"}, {"compare", "election", "--tcp"}} {
		if err := cli.Run(ctx, cli.Process{Args: args, Stdout: io.Discard, Stderr: io.Discard}); !errors.Is(err, context.Canceled) {
			t.Errorf("%v: got %v", args, err)
		}
	}
}
