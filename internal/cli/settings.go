package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/internal/zoocfg"
)

// loadSettings resolves the file, the environment and the flags, and logs
// the warnings. The result's Config has its Logger.
func loadSettings(cmd *cobra.Command, p Process) (zoocfg.Result, error) {
	flags, err := flagLayer(cmd)
	if err != nil {
		return zoocfg.Result{}, err
	}
	env := environmentLayer(p.Getenv, flags)
	either := func(o option) given {
		if g, ok := flags[o.flag]; ok {
			return g
		}
		return env[o.flag]
	}
	logger, err := newLogger(p.Stderr, either(optLogLevel), either(optLogFormat))
	if err != nil {
		return zoocfg.Result{}, err
	}

	settings := new(zoocfg.Settings)
	if path := either(optConfig).text; path != "" {
		if settings, err = zoocfg.Read(path); err != nil {
			return zoocfg.Result{}, err
		}
	}
	err = cmp.Or(
		applySecret(settings, p.Getenv(envSecret), either(optSecretFile)),
		env.applyTo(settings),
		flags.applyTo(settings),
	)
	if err != nil {
		return zoocfg.Result{}, UsageError{err}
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
		result.Config.Audit, err = newLogger(p.Stderr, given{}, either(optLogFormat))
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
