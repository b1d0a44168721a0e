package cli

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
)

// An option is a member's setting that can come from a flag or the environment.
type option struct {
	flag, env, usage string
	// split, if set, makes the option a list and cuts its variable into entries.
	split func(string) []string
}

var (
	optConfig  = option{flag: "config", env: "COORDD_CONFIG", usage: "read settings from this zoo.cfg `file`"}
	optListen  = option{flag: "listen", env: "COORDD_LISTEN", usage: "`host:port` for clients (default 127.0.0.1:2181)"}
	optDataDir = option{flag: "data-dir", env: "COORDD_DATA_DIR", usage: "`directory` for the data (default ./coordd-data)"}
	optID      = option{flag: "id", env: "COORDD_ID", usage: "this member's `number`, instead of a myid file"}
	optMember  = option{flag: "member", env: "COORDD_MEMBERS", split: splitMembers,
		usage: "a member, as `id=host:port`[:observer]; repeat it or use commas"}
	optSecretFile = option{flag: "cluster-secret-file", env: "COORDD_CLUSTER_SECRET_FILE",
		usage: "`file` holding the secret that the members share"}
	optSet = option{flag: "set", env: "COORDD_SET", split: strings.Fields,
		usage: "any zoo.cfg setting, as `key=value`; may be repeated"}
	optLogLevel  = option{flag: "log-level", env: "COORDD_LOG_LEVEL", usage: "`level`: debug, info, warn or error (default info)"}
	optLogFormat = option{flag: "log-format", env: "COORDD_LOG_FORMAT", usage: "`format`: text or json (default text)"}

	options = []option{optConfig, optListen, optDataDir, optID, optMember, optSecretFile, optSet, optLogLevel, optLogFormat}
)

// envSecret has no flag, since other users can read a process's arguments.
const envSecret = "COORDD_CLUSTER_SECRET"

func splitMembers(list string) []string {
	return strings.FieldsFunc(list, func(c rune) bool { return c == ',' || unicode.IsSpace(c) })
}

func addOptions(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	for _, o := range options {
		usage := fmt.Sprintf("%s [$%s]", o.usage, o.env)
		if o.split != nil {
			cmd.Flags().StringArray(o.flag, nil, usage)
		} else {
			cmd.Flags().String(o.flag, "", usage)
		}
	}
}

// given is what one flag or variable holds. The zero value means not given.
type given struct {
	origin  string
	text    string   // for a single value
	entries []string // for a list
}

// A layer is all that the flags hold, or all that the environment does, by flag name.
type layer map[string]given

// environmentLayer leaves out the variables that flags replace, so that they
// are not even checked. Only --set adds to its variable, key by key.
func environmentLayer(getenv func(string) string, flags layer) layer {
	l := layer{}
	for _, o := range options {
		_, replaced := flags[o.flag]
		switch text := strings.TrimSpace(getenv(o.env)); {
		case text == "", replaced && o.flag != optSet.flag:
		case o.split != nil:
			l[o.flag] = given{origin: o.env, entries: o.split(text)}
		default:
			l[o.flag] = given{origin: o.env, text: text}
		}
	}
	return l
}

func flagLayer(cmd *cobra.Command) (layer, error) {
	l := layer{}
	for _, o := range options {
		if !cmd.Flags().Changed(o.flag) {
			continue
		}
		g := given{origin: "--" + o.flag}
		if o.split != nil {
			// The library reads a list of one empty string back as no entries.
			g.entries, _ = cmd.Flags().GetStringArray(o.flag)
		} else {
			g.text = cmd.Flag(o.flag).Value.String()
		}
		// An unset shell variable must not quietly select the default.
		if g.text == "" && len(g.entries) == 0 {
			return nil, usagef("%s is empty; give it a value or leave it out", g.origin)
		}
		l[o.flag] = g
	}
	return l, nil
}

// noArguments points those who know zkServer.sh, which takes the file as an
// argument, to the flag.
func noArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; name a zoo.cfg with --config", args[0])
	}
	return nil
}
