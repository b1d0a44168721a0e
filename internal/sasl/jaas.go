package sasl

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A module is one entry in a section of a JAAS file:
//
//	Section {
//	    class.Name required option="value" other=word;
//	};
type module struct {
	class   string
	options map[string]string
}

// readJAAS returns the modules of each section. Its errors give a line number
// but none of the text, which may be a password.
func readJAAS(path string) (map[string][]module, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	}
	if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err) // A PathError would repeat the path.
	}
	p := &jaasParser{rest: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), line: 1}
	sections := map[string][]module{}
	for p.skipBlanks(); p.rest != "" && p.err == nil; p.skipBlanks() {
		name := p.text("the name of a section")
		if _, repeated := sections[name]; repeated {
			p.fail("a section of this name came earlier")
		}
		p.expect("{")
		sections[name] = nil
		for p.err == nil && !p.accept("}") {
			sections[name] = append(sections[name], p.module())
		}
		p.expect(";")
	}
	return sections, p.err
}

// A jaasParser keeps its first error, and reads nothing after it.
type jaasParser struct {
	rest string
	line int
	err  error
}

var (
	blanks      = regexp.MustCompile(`^(?:[\s\pZ]+|//.*|/\*(?s:.*?)\*/)*`)
	word        = regexp.MustCompile(`^[\pL\pM\pN$_*.-]+`)
	quoted      = regexp.MustCompile(`^"((?:[^"\\\n]|\\.)*)"`)
	escapedChar = regexp.MustCompile(`\\(?:[0-3][0-7]{2}|[0-7]{1,2}|.)`)
)

func (p *jaasParser) module() module {
	m := module{class: p.text("a login module or }"), options: map[string]string{}}
	const flags = "required, requisite, sufficient or optional"
	if !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, strings.ToLower(p.text(flags))) {
		p.fail("expected " + flags)
	}
	for p.err == nil && !p.accept(";") {
		name := p.text("an option, or ; after the last one")
		p.expect("=")
		m.options[name] = p.text("a value in straight double quotes, on one line")
	}
	return m
}

func (p *jaasParser) fail(problem string) {
	if p.err == nil {
		p.err, p.rest = fmt.Errorf("line %d: %s", p.line, problem), ""
	}
}

func (p *jaasParser) skipBlanks() {
	skipped := blanks.FindString(p.rest)
	p.line += strings.Count(skipped, "\n")
	p.rest = p.rest[len(skipped):]
}

func (p *jaasParser) accept(mark string) (found bool) {
	p.skipBlanks()
	p.rest, found = strings.CutPrefix(p.rest, mark)
	return found
}

func (p *jaasParser) expect(mark string) {
	if !p.accept(mark) {
		p.fail("expected " + mark)
	}
}

// text reads a word or a quoted string.
func (p *jaasParser) text(expected string) string {
	p.skipBlanks()
	if text := word.FindString(p.rest); text != "" {
		p.rest = p.rest[len(text):]
		return text
	}
	switch match := quoted.FindStringSubmatch(p.rest); {
	case match == nil:
		p.fail("expected " + expected)
	case strings.ContainsRune(match[1], '\uFFFD'):
		p.fail("not UTF-8 text; save the file as UTF-8")
	default:
		p.rest = p.rest[len(match[0]):]
		return escapedChar.ReplaceAllStringFunc(match[1], unescape)
	}
	return ""
}

// unescape follows Java's StreamTokenizer, which has no \u.
func unescape(escape string) string {
	if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
		return string(rune(code))
	}
	if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return escape[1:]
}
