package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/internal/zoocfg"
)

// sources are the layers of settings that lie over the file.
type sources struct {
	p          Process
	flags, env layer
}

func sourcesOf(cmd *cobra.Command, p Process) (sources, error) {
	flags, err := flagLayer(cmd)
	return sources{p, flags, environmentLayer(p.Getenv, flags)}, err
}

func (s sources) either(o option) given {
	if g, ok := s.flags[o.flag]; ok {
		return g
	}
	return s.env[o.flag]
}

// merge reads the file, and puts the environment and the flags over it.
func (s sources) merge() (settings *zoocfg.Settings, err error) {
	settings = new(zoocfg.Settings)
	if path := s.either(optConfig).text; path != "" {
		if settings, err = zoocfg.Read(path); err != nil {
			return nil, err
		}
	}
	err = cmp.Or(
		applySecret(settings, s.p.Getenv(envSecret), s.either(optSecretFile)),
		s.env.applyTo(settings),
		s.flags.applyTo(settings),
	)
	if err != nil {
		return nil, UsageError{err}
	}
	return settings, nil
}

// loadSettings resolves the file, the environment and the flags, and logs
// the warnings. The result's Config has its Logger.
func loadSettings(cmd *cobra.Command, p Process) (zoocfg.Result, error) {
	from, err := sourcesOf(cmd, p)
	if err != nil {
		return zoocfg.Result{}, err
	}
	logger, err := newLogger(p.Stderr, from.either(optLogLevel), from.either(optLogFormat))
	if err != nil {
		return zoocfg.Result{}, err
	}
	settings, err := from.merge()
	if err != nil {
		return zoocfg.Result{}, err
	}
	result, err := settings.Resolve()
	if err != nil {
		return zoocfg.Result{}, err
	}
	for _, warning := range result.Warnings {
		logger.Warn(warning)
	}
	if result.SetLogger(logger); result.Audit {
		// It has a logger of its own so that --log-level cannot silence it.
		result.Config.Audit, err = newLogger(p.Stderr, given{}, from.either(optLogFormat))
	}
	return result, err
}

func applySecret(s *zoocfg.Settings, secret string, file given) error {
	switch {
	case secret != "" && file.origin == optSecretFile.env:
		return fmt.Errorf("%s and %s are both set; unset one", envSecret, file.origin)
	case secret != "" && file.origin == "":
		return s.SetSecret(envSecret, secret)
	}
	return nil
}

// applyTo puts the layer over s, the more specific options last.
func (l layer) applyTo(s *zoocfg.Settings) error {
	if g, ok := l[optMember.flag]; ok {
		if err := s.SetMembers(g.origin, splitMembers(strings.Join(g.entries, ","))); err != nil {
			return err
		}
	}
	set := l[optSet.flag]
	for i, entry := range set.entries {
		key, value, ok := strings.Cut(entry, "=")
		if !ok || strings.ContainsAny(strings.TrimSpace(key), ": ") {
			// The entry may be a credential, so it is counted and not quoted.
			return fmt.Errorf("%s: entry %d is not key=value; write it like tickTime=2000", set.origin, i+1)
		}
		if err := s.Set(set.origin, key, value); err != nil {
			return err
		}
	}
	if g, ok := l[optDataDir.flag]; ok {
		s.SetDataDir(g.origin, g.text)
	}
	if g, ok := l[optSecretFile.flag]; ok {
		s.SetSecretFile(g.origin, g.text)
	}
	if g, ok := l[optListen.flag]; ok {
		if err := s.SetListen(g.origin, g.text); err != nil {
			return err
		}
	}
	if g, ok := l[optID.flag]; ok {
		return s.SetID(g.origin, g.text)
	}
	return nil
}
