//go:build external

package security_test

import (
	"crypto/x509"
	"encoding/asn1"
	"encoding/hex"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/keystore/x509name"
)

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

type attributeSET []attribute

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomText(r *rand.Rand, pieces ...string) string {
	var text strings.Builder
	for range r.IntN(6) {
		text.WriteString(pick(r, pieces...))
	}
	return text.String()
}

func randomAttribute(r *rand.Rand) attribute {
	kind := pick(r, asn1.ObjectIdentifier{2, 5, 4, 3 + r.IntN(10)}, asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, pick(r, 1, 25)})
	letters := strings.Split("a0 ,=+<>#;\"\\\x00\r\n/", "")
	// Java's own versions disagree on a BMPString, and on a T61String that is not ASCII.
	tag := pick(r, asn1.TagUTF8String, asn1.TagPrintableString, asn1.TagIA5String, asn1.TagT61String, asn1.TagNumericString)
	if tag == asn1.TagUTF8String {
		letters = append(letters, "é", "語", "😀")
	}
	return attribute{kind, asn1.RawValue{Tag: tag, Bytes: []byte(randomText(r, letters...))}}
}

func compareNamesWithJava(t *testing.T, java *driver) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		subject := make([]attributeSET, 1+r.IntN(3))
		for i := range subject {
			for range 1 + r.IntN(2) {
				subject[i] = append(subject[i], randomAttribute(r))
			}
		}
		der, err := asn1.Marshal(subject)
		must(t, err)
		got, err := x509name.Of(&x509.Certificate{RawSubject: der})
		must(t, err)
		want, err := hex.DecodeString(java.ask(t, "task=name", "hex="+hex.EncodeToString(der)))
		must(t, err)
		if got != string(want) {
			t.Fatalf("the subject %x is %q, and to Java %q", der, got, want)
		}
	}

	valid := 0
	for range 2000 {
		id := pick(r, "CN=", "cn = ", "OID.2.5.4.3=", "1.2.3=", "3.1=", "NAME=", "EMAIL=", "a") +
			randomText(r, "a", "a", " ", ",", ",O=", ";OU=", "+DC=", `"`, `"a,b"`, `\`, `\,`, `\2c`, "=", "<", "#z")
		got := x509name.Valid(id)
		if want := java.ask(t, "task=valid", "hex="+hex.EncodeToString([]byte(id))); strconv.FormatBool(got) != want {
			t.Errorf("Valid(%q) is %v, and to Java %s", id, got, want)
		}
		if got {
			valid++
		}
	}
	if valid < 200 || valid > 1800 {
		t.Errorf("%d of the ids are valid, which tells little", valid)
	}
}
