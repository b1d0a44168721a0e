package admin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coordd/coordd/znode"
)

// A command has both forms of one question.
type command struct {
	// word is empty if there is no four-letter form. The first of the other
	// names is the one that HTTP reports.
	word, names string
	// public marks the words that need no whitelist: they show no client, path
	// or directory, and change nothing.
	public bool
	// anyTime marks those that are answered without a quorum too. Of the Status
	// they have only the Mode.
	anyTime bool
	run     func(*inquiry)
	// refusal stands in for run, and says what to do instead.
	refusal string
}

var commands = []command{
	{word: "conf", names: "configuration config", run: (*inquiry).configuration},
	{word: "cons", names: "connections", run: (*inquiry).connections},
	{word: "crst", names: "connection_stat_reset", run: (*inquiry).resetConnectionStats},
	{word: "dirs", names: "dirs", public: true, run: (*inquiry).directories},
	{word: "dump", names: "dump", run: (*inquiry).dump},
	{word: "envi", names: "environment env", public: true, anyTime: true, run: (*inquiry).environment},
	{word: "gtmk", names: "get_trace_mask", anyTime: true, run: (*inquiry).traceMask},
	{word: "hash", names: "hash", run: (*inquiry).digests},
	{names: "initial_configuration icfg", run: (*inquiry).initialConfiguration},
	{word: "isro", names: "is_read_only", public: true, anyTime: true, run: (*inquiry).isReadOnly},
	{names: "last_snapshot lsnp", run: (*inquiry).lastSnapshot},
	{names: "leader lead", run: (*inquiry).leader},
	{word: "mntr", names: "monitor", public: true, run: (*inquiry).monitor},
	{names: "observer_connection_stat_reset orst", run: func(*inquiry) {}}, // No counter is kept for an observer.
	{names: "observers obsr", run: (*inquiry).observers},
	{names: "restore rest", refusal: "coordd does not replace its data over HTTP; use `coordd restore`"},
	{word: "ruok", names: "ruok", public: true, anyTime: true, run: (*inquiry).areYouOK},
	{names: "snapshot snap", refusal: "coordd does not give out its data over HTTP; use `coordd backup`"},
	{word: "srst", names: "stat_reset", run: (*inquiry).resetStats},
	{word: "srvr", names: "server_stats", public: true, run: func(q *inquiry) { q.serverStats(false) }},
	{word: "stat", names: "stats", run: func(q *inquiry) { q.serverStats(true) }},
	{word: "stmk", names: "set_trace_mask", anyTime: true, run: (*inquiry).setTraceMask},
	{names: "system_properties sysp", anyTime: true, run: (*inquiry).environment},
	{names: "voting_view", run: (*inquiry).votingView},
	{word: "wchc", names: "watches", run: (*inquiry).watchesBySession},
	{word: "wchp", names: "watches_by_path", run: (*inquiry).watchesByPath},
	{word: "wchs", names: "watch_summary", public: true, run: (*inquiry).watchSummary},
	{names: "zabstate", anyTime: true, run: (*inquiry).zabState},
}

const notServing = "This ZooKeeper instance is not currently serving requests"

// An object is a JSON object.
type object = map[string]any

// An inquiry is one command being answered, as text and as fields.
type inquiry struct {
	source Source
	asker  *znode.Caller
	status Status
	text   strings.Builder
	fields object
}

func (q *inquiry) printf(format string, args ...any) { fmt.Fprintf(&q.text, format, args...) }

func (c *command) ask(source Source, asker *znode.Caller) *inquiry {
	q := &inquiry{source: source, asker: asker, status: Status{Mode: source.Mode()}, fields: object{"error": nil}}
	if q.status.Mode != NotServing && !c.anyTime {
		q.status = source.Status()
	}
	if q.status.Mode == NotServing && !c.anyTime {
		q.printf("%s\n", notServing)
		q.fields["error"] = notServing
	} else {
		c.run(q)
	}
	return q
}

// PublicWords returns the words that are answered when there is no whitelist.
func PublicWords() (words []string) {
	for _, c := range commands {
		if c.public {
			words = append(words, c.word)
		}
	}
	return words
}

// Answer answers the first four bytes of a connection, if they are a monitoring
// command and not the length of a frame. A nil whitelist stands for PublicWords.
func Answer(source Source, word string, whitelist []string, asker *znode.Caller) (answer string, ok bool) {
	i := slices.IndexFunc(commands, func(c command) bool { return c.word == word })
	switch {
	case i < 0:
		return "", false
	case word == "srvr", whitelist == nil && commands[i].public, slices.Contains(whitelist, word), slices.Contains(whitelist, "*"):
		return commands[i].ask(source, asker).text.String(), true
	default:
		return word + " is not executed because it is not in the whitelist.\n", true
	}
}
