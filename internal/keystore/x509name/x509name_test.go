package x509name

import (
	"crypto/x509"
	"encoding/asn1"
	"testing"

	"pgregory.net/rapid"
)

var (
	commonName   = asn1.ObjectIdentifier{2, 5, 4, 3}
	organization = asn1.ObjectIdentifier{2, 5, 4, 10}
	domain       = asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}
	email        = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 1}
)

func set(kind asn1.ObjectIdentifier, tag int, value string) attributeSET {
	return attributeSET{{kind, asn1.RawValue{Tag: tag, Bytes: []byte(value)}}}
}

func text(kind asn1.ObjectIdentifier, value string) attributeSET {
	return set(kind, asn1.TagUTF8String, value)
}

func nameOf(t rapid.TB, subject ...attributeSET) string {
	der, err := asn1.Marshal(subject)
	if err != nil {
		t.Fatal(err)
	}
	name, err := Of(&x509.Certificate{RawSubject: der})
	if err != nil {
		t.Fatal(err)
	}
	return name
}

// test/security compares many more with Java's own answers.
func TestOf(t *testing.T) {
	for want, subject := range map[string][]attributeSET{
		"O=b,CN=a":                         {text(commonName, "a"), text(organization, "b")},
		"CN=a+O=b,DC=org":                  {text(domain, "org"), append(text(commonName, "a"), text(organization, "b")...)},
		"1.2.840.113549.1.9.1=#1603614062": {set(email, asn1.TagIA5String, "a@b")},
		`CN=\ \ a\=\#\,\+ \"\\\00\ `:       {text(commonName, "  a=#,+ \"\\\x00 ")},
		"O=é,CN=é":                         {set(commonName, asn1.TagT61String, "\xe9"), set(organization, asn1.TagBMPString, "\x00\xe9")},
		"CN=#120131":                       {set(commonName, asn1.TagNumericString, "1")},
	} {
		if got := nameOf(t, subject...); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDifferentSubjectsGetDifferentValidNames(t *testing.T) {
	value := rapid.StringOf(rapid.RuneFrom([]rune(`aO0é ,=+<>#;"\` + "\x00")))
	rapid.Check(t, func(t *rapid.T) {
		a, b := value.Draw(t, "a"), value.Draw(t, "b")
		name := nameOf(t, text(organization, b), text(commonName, a))
		if !Valid(name) {
			t.Errorf("%q is not valid", name)
		}
		if name == nameOf(t, text(commonName, a+",O="+b)) {
			t.Errorf("one attribute passes for two in %q", name)
		}
	})
}

func TestValid(t *testing.T) {
	for id, want := range map[string]bool{
		"": true, "CN=a": true, "cn = a; o=b": true, `CN="a,b"`: true, "OID.2.5.4.3=#0c0161": true, "EMAILADDRESS=a@b": true,
		"alice": false, "CN=a,": false, "NAME=a": false, "CN=a<b": false, `CN=a\`: false, `CN="a`: false, "CN=#zz": false,
	} {
		if Valid(id) != want {
			t.Errorf("Valid(%q) is %v", id, !want)
		}
	}
}
