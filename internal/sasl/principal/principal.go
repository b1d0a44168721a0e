// Package principal deals in the ids of the sasl ACL scheme, and in how a
// Kerberos principal becomes one.
package principal

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	principalSyntax = regexp.MustCompile(`^([^/@]*)(?:/([^/@]*))?@([^/@]*)$`)
	ruleSyntax      = regexp.MustCompile(`^(?:DEFAULT|RULE:\[(\d+):([^\]]*)\](?:\(([^)]*)\))?(?:s/([^/]*)/([^/]*)/(g)?)?)`)
	reference       = regexp.MustCompile(`\$(\d*)`)
)

// Valid reports whether id may stand in an ACL: a name with no realm, or
// name[/host]@REALM.
func Valid(id string) bool { return !strings.Contains(id, "@") || principalSyntax.MatchString(id) }

// A Mapping turns principals into ids.
type Mapping struct {
	// RemoveHost and RemoveRealm drop those parts, but only from a principal that a rule covers.
	RemoveHost, RemoveRealm bool
	// Rules give the first part of the id. The first that covers a principal counts.
	Rules []Rule
}

// A Rule is one of those in ZooKeeper's security.auth_to_local. The zero value
// is DEFAULT, which covers the server's own realm and keeps the name.
type Rule struct {
	components  int
	format      string         // of the text to work on, with $0 for the realm
	filter      *regexp.Regexp // if set, the whole text must match
	pattern     *regexp.Regexp // if set, it is replaced
	replacement string
	everywhere  bool
}

// ParseRules reads a list such as "RULE:[1:$1@$0](.*@OTHER)s/@.*// DEFAULT".
// An empty one means DEFAULT.
func ParseRules(text string) ([]Rule, error) {
	var rules []Rule
	for rest := cmp.Or(strings.TrimSpace(text), "DEFAULT"); rest != ""; {
		match := ruleSyntax.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf("%q is not a rule; write DEFAULT or RULE:[n:format](filter)s/from/to/", rest)
		}
		rule, err := newRule(match)
		if err != nil {
			return nil, fmt.Errorf("rule %q: %w", match[0], err)
		}
		rules = append(rules, rule)
		rest = strings.TrimSpace(rest[len(match[0]):])
	}
	return rules, nil
}

func newRule(match []string) (r Rule, err error) {
	if match[0] == "DEFAULT" {
		return Rule{}, nil
	}
	// Go would read "$1x" as a group named "1x".
	r = Rule{format: match[2], replacement: reference.ReplaceAllString(match[5], "$${$1}"), everywhere: match[6] != ""}
	if r.components, err = strconv.Atoi(match[1]); err != nil || r.components == 0 {
		return r, fmt.Errorf("%s is not a number of components", match[1])
	}
	for _, ref := range reference.FindAllStringSubmatch(r.format, -1) {
		if n, err := strconv.Atoi(ref[1]); err != nil || n > r.components {
			return r, fmt.Errorf("%s is not one of $0 to $%d", ref[0], r.components)
		}
	}
	if match[3] != "" {
		if r.filter, err = regexp.Compile("^(?:" + match[3] + ")$"); err != nil {
			return r, err
		}
	}
	if match[4] != "" {
		r.pattern, err = regexp.Compile(match[4])
	}
	return r, err
}

// apply takes the realm followed by the components.
func (r Rule) apply(parts []string, ownRealm string) (name string, covered bool) {
	if r.components == 0 {
		return parts[1], parts[0] == ownRealm
	}
	if r.components != len(parts)-1 {
		return "", false
	}
	name = reference.ReplaceAllStringFunc(r.format, func(ref string) string {
		n, _ := strconv.Atoi(ref[1:]) // newRule has checked it.
		return parts[n]
	})
	switch {
	case r.filter != nil && !r.filter.MatchString(name):
		return "", false
	case r.pattern == nil:
	case r.everywhere:
		name = r.pattern.ReplaceAllString(name, r.replacement)
	default:
		if at := r.pattern.FindStringSubmatchIndex(name); at != nil {
			name = string(r.pattern.ExpandString([]byte(name[:at[0]]), r.replacement, name, at)) + name[at[1]:]
		}
	}
	return name, true
}

// ID returns the id of a principal, name[/host]@REALM, on a server in
// ownRealm. A principal that no rule covers stays whole, so that a user of
// another realm never passes for a local one.
func (m Mapping) ID(principal, ownRealm string) (string, error) {
	match := principalSyntax.FindStringSubmatch(principal)
	if match == nil {
		return "", fmt.Errorf("principal %q is not of the form name[/host]@REALM", principal)
	}
	host, realm := match[2], match[3]
	parts := []string{realm, match[1]}
	if host != "" {
		parts = append(parts, host)
	}
	for _, rule := range m.Rules {
		id, covered := rule.apply(parts, ownRealm)
		if !covered {
			continue
		}
		if id == "" || strings.ContainsAny(id, "/@") {
			break // ZooKeeper gives up on the rules here too.
		}
		if host != "" && !m.RemoveHost {
			id += "/" + host
		}
		if !m.RemoveRealm {
			id += "@" + realm
		}
		return id, nil
	}
	return principal, nil
}
