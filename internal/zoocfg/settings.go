// Package zoocfg turns settings, written as ZooKeeper's zoo.cfg keys, into a
// server.Config. It reads files, but writes none and resolves no host names.
package zoocfg

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"strings"

	"github.com/coordd/coordd/internal/serverline"
)

// Settings collects values from a file and from overrides, such as flags.
// An override beats the file and every earlier override. The zero value
// describes a lone server on loopback.
//
// Each override names its origin, such as "--listen", for use in messages.
type Settings struct {
	file      string
	values    map[string]setting
	overrides int // how many there have been, which ranks the next

	// These have no key: ZooKeeper keeps the id in a file of its own, and
	// the secret must stay out of zoo.cfg.
	id       int64
	idOrigin string // empty if no id was given
	secret   string
}

// A setting is one key's value and where it came from.
type setting struct {
	key, value string
	origin     string
	rank       int // 0 in a file; the higher of two wins
}

func (s setting) inFile() bool { return s.rank == 0 }

// errorf names the setting but not its value, which may be a credential.
func (s setting) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: key %q: %w", s.origin, s.key, fmt.Errorf(format, args...))
}

// Read returns the settings in the zoo.cfg at path.
func Read(path string) (*Settings, error) {
	values, err := readProperties(path)
	if err != nil {
		return nil, err
	}
	return &Settings{file: path, values: values}, nil
}

// Set overrides one key. An empty value restores the key's default. Unlike
// in a file, which other programs may share, an unknown key is an error.
func (s *Settings) Set(origin, key, value string) error {
	v := setting{key: canonical(key), origin: origin, rank: s.overrides + 1}
	if _, known := ruleFor(v.key); !known {
		_, err := unknownKey(v)
		return err
	}
	s.override(origin, v.key, strings.TrimSpace(value))
	return nil
}

// SetListen overrides the client address with a host:port. An empty host
// means every interface.
func (s *Settings) SetListen(origin, address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil || !serverline.IsPort(port) || host != "" && !serverline.IsHost(host) {
		return fmt.Errorf("%s: %q is not host:port; write it like 127.0.0.1:2181 or [::1]:2181, or :2181 for every interface",
			origin, address)
	}
	s.override(origin, keyClientHost, cmp.Or(host, everyInterface))
	s.override(origin, keyClientPort, port)
	return nil
}

// SetDataDir overrides the data directory.
func (s *Settings) SetDataDir(origin, path string) { s.override(origin, keyDataDir, path) }

// SetID overrides the myid file.
func (s *Settings) SetID(origin, text string) error {
	id, ok := serverline.ParseID(text)
	if !ok {
		return fmt.Errorf("%s: %q is not a member id; give a number, such as 1", origin, text)
	}
	s.id, s.idOrigin = id, origin
	return nil
}

// SetMembers replaces the whole ensemble. Each entry is a server line, with
// or without the "server." in front: "1=host:2888".
func (s *Settings) SetMembers(origin string, entries []string) error {
	if len(entries) == 0 {
		return fmt.Errorf("%s lists no members; write them like 1=host:2888", origin)
	}
	maps.DeleteFunc(s.values, func(key string, _ setting) bool {
		return isServerKey(key) || key == keyDynamicFile
	})
	for _, entry := range entries {
		id, value, ok := strings.Cut(entry, "=")
		if !ok {
			return fmt.Errorf("%s: %q has no member id; write it like 1=host:2888", origin, entry)
		}
		key := serverPrefix + strings.TrimPrefix(id, serverPrefix)
		if _, repeated := s.values[key]; repeated {
			return fmt.Errorf("%s: id %q is listed twice; give each member its own", origin, id)
		}
		s.override(origin, key, value)
		if _, err := parseServerLine(s.values[key]); err != nil {
			return err
		}
	}
	return nil
}

// SetSecretFile overrides the cluster secret with the contents of a file.
func (s *Settings) SetSecretFile(origin, path string) { s.override(origin, keySecretFile, path) }

// SetSecret overrides the cluster secret.
func (s *Settings) SetSecret(origin, text string) error {
	secret, err := parseSecret(text)
	if err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	delete(s.values, keySecretFile)
	s.secret = secret
	return nil
}

func (s *Settings) override(origin, key, value string) {
	if s.values == nil {
		s.values = map[string]setting{}
	}
	s.overrides++
	s.values[key] = setting{key: key, value: value, origin: origin, rank: s.overrides}
}

// canonical drops the prefix that a key has as a Java system property.
func canonical(key string) string {
	return strings.TrimPrefix(strings.TrimSpace(key), "zookeeper.")
}
