package principal_test

import (
	"testing"

	"github.com/coordd/coordd/internal/sasl/principal"
)

func TestID(t *testing.T) {
	const trusting = `RULE:[1:$1@$0](.*@OTHER)s/@.*// RULE:[2:$2-$1](h.*)s/(a)/$1x/g DEFAULT`
	for _, test := range []struct {
		principal, rules        string
		removeHost, removeRealm bool
		want                    string
	}{
		{"a/h@OWN", "", false, false, "a/h@OWN"},
		{"a/h@OWN", "", true, false, "a@OWN"},
		{"a/h@OWN", "", false, true, "a/h"},
		{"a/h@OWN", "", true, true, "a"},
		{"a/h@OTHER", "", true, true, "a/h@OTHER"},
		{"super@OTHER", "", true, true, "super@OTHER"},
		{"a@OTHER", trusting, true, true, "a"},
		{"a@OTHERS", trusting, true, true, "a@OTHERS"},
		{"aa/h@ANY", trusting, true, false, "h-axax@ANY"},
		{"b/x@OWN", trusting, true, true, "b"},
		{"aa@OWN", "RULE:[1:$1]s/a/b/", true, true, "ba"},
		{"a@OWN", "RULE:[1:$1@$0] DEFAULT", true, true, "a@OWN"},
	} {
		rules, err := principal.ParseRules(test.rules)
		if err != nil {
			t.Fatal(err)
		}
		mapping := principal.Mapping{RemoveHost: test.removeHost, RemoveRealm: test.removeRealm, Rules: rules}
		if got, err := mapping.ID(test.principal, "OWN"); got != test.want {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
}

func TestBadRules(t *testing.T) {
	for _, text := range []string{"default", "RULE:[1:$2]", "RULE:[1:$]", "RULE:[0:a]", "RULE:[1:$1]([)", "RULE:[1:$1]s/(/x/", "RULE:[1:$1]/L"} {
		if _, err := principal.ParseRules(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestValid(t *testing.T) {
	for id, want := range map[string]bool{"a": true, "a/b/c": true, "a@R": true, "a/h@R": true, "a@b@R": false, "a/b/c@R": false, "a@R/h": false} {
		if principal.Valid(id) != want {
			t.Errorf("Valid(%q) is %v", id, !want)
		}
	}
}
