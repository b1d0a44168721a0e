// Package x509name deals in the ids of the x509 ACL scheme: distinguished
// names as Java's X500Principal writes and reads them. ACLs compare ids as
// strings, so one that ZooKeeper stored must come out the same here, to the
// byte. Go's pkix.Name reorders attributes and escapes differently.
package x509name

import (
	"crypto/x509"
	"encoding/asn1"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// The suffix makes encoding/asn1 expect a SET.
type attributeSET []attribute

// keywords are the attribute types that RFC 2253 names. Others appear as numbers.
var keywords = map[string]string{
	"2.5.4.3":                    "CN",
	"2.5.4.6":                    "C",
	"2.5.4.7":                    "L",
	"2.5.4.8":                    "ST",
	"2.5.4.9":                    "STREET",
	"2.5.4.10":                   "O",
	"2.5.4.11":                   "OU",
	"0.9.2342.19200300.100.1.1":  "UID",
	"0.9.2342.19200300.100.1.25": "DC",
}

// Of returns the certificate's subject in RFC 2253 form.
func Of(certificate *x509.Certificate) (string, error) {
	var subject []attributeSET
	if _, err := asn1.Unmarshal(certificate.RawSubject, &subject); err != nil {
		return "", fmt.Errorf("read the certificate's subject: %w", err)
	}
	var parts []string
	for _, set := range slices.Backward(subject) {
		var attributes []string
		for _, a := range set {
			attributes = append(attributes, a.String())
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ","), nil
}

func (a attribute) String() string {
	name := a.Type.String()
	if keyword, ok := keywords[name]; ok {
		name = keyword
		if text, ok := decode(a.Value); ok {
			return name + "=" + escape(text)
		}
	}
	return name + "=#" + hex.EncodeToString(a.Value.FullBytes)
}

func decode(value asn1.RawValue) (text string, ok bool) {
	var err error
	switch text = string(value.Bytes); value.Tag {
	case asn1.TagUTF8String, asn1.TagPrintableString, asn1.TagIA5String, asn1.TagGeneralString:
	case asn1.TagT61String:
		text, err = charmap.ISO8859_1.NewDecoder().String(text)
	case asn1.TagBMPString:
		text, err = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder().String(text)
	default:
		return "", false
	}
	return text, err == nil
}

var (
	special     = regexp.MustCompile(`[,=+<>#;"\\]`)
	outerBlanks = regexp.MustCompile(`^[ \r]+|[ \r]+$`)
	blankEscape = strings.NewReplacer(" ", `\ `, "\r", "\\\r")
)

func escape(text string) string {
	text = strings.ReplaceAll(special.ReplaceAllString(text, `\$0`), "\x00", `\00`)
	return outerBlanks.ReplaceAllStringFunc(text, blankEscape.Replace)
}

// The grammar that X500Principal reads, which is RFC 1779's and RFC 2253's
// together, with some more keywords.
const (
	keywordPattern = `(?i:CN|C|L|S|ST|O|OU|T|IP|STREET|DC|DNQUALIFIER|DNQ|SURNAME|GIVENNAME|INITIALS|` +
		`GENERATION|EMAIL|EMAILADDRESS|UID|SERIALNUMBER)`
	numberPattern    = `(?i:OID\.)?(?:[01]\.[1-3]?\d|2\.\d+)(?:\.\d+)*`
	bytePattern      = `[[:xdigit:]]{2}`
	escapePattern    = `\\(?:[,=\n+<>#;\\"]|` + bytePattern + `)`
	hexPattern       = `#(?:` + bytePattern + `){2,}`
	quotedPattern    = `"(?:[^"\\]|` + escapePattern + `)*"[ \n]*`
	plainPattern     = `(?:[^ \n#,+<>;"\\]|\\ |` + escapePattern + `)(?:[^,+<>;"\\]|\\ |` + escapePattern + `)*`
	attributePattern = `[\x00- ]*(?:` + keywordPattern + `|` + numberPattern + `)[\x00- ]*=[ \n]*` +
		`(?:` + hexPattern + `|` + quotedPattern + `|` + plainPattern + `)?`
)

var grammar = regexp.MustCompile(`^(?:` + attributePattern + `(?:[,;+]` + attributePattern + `)*)?$`)

// Valid reports whether id may stand in an ACL. As in ZooKeeper that takes in
// spellings, such as "cn=a, o=b", that Of never gives and so nobody matches.
// Members must agree on the answer, so it cannot change between versions.
func Valid(id string) bool { return grammar.MatchString(id) }
