package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/znode"
)

// An export is one JSON document, so that a part of one cannot pass for the
// whole. Its nodes come a line each, every one after its parent:
//
//	{"format":"coordd export 1","nodes":[
//	{"path":"/app","data":"","acl":["world:anyone:cdrwa"]},
//	{"path":"/app/key","data_base64":"/w==","acl":["world:anyone:r"]}
//	]}
const exportFormat = "coordd export 1"

type exportWriter struct {
	w       io.Writer
	written int
	// dropped is the last node that went while it was being read, with a slash.
	dropped string
}

func (e *exportWriter) started() bool { return e.written > 0 }

// drop leaves out what is below path too, which could not be loaded without it.
func (e *exportWriter) drop(path string) {
	if !e.isDropped(path) {
		e.dropped = path + "/"
	}
}

func (e *exportWriter) isDropped(path string) bool {
	return e.dropped != "" && strings.HasPrefix(path, e.dropped)
}

func (e *exportWriter) add(node client.Node, acl []client.ACL) error {
	if e.isDropped(node.Path) {
		return nil
	}
	line, err := marshal(struct {
		Path string `json:"path"`
		jsonData
		ACL       []string `json:"acl,omitempty"`
		Ephemeral bool     `json:"ephemeral,omitempty"`
	}{node.Path, dataAsJSON(node.Data), formatACL(acl), node.EphemeralOwner != 0})
	if err == nil {
		_, err = fmt.Fprintf(e.w, "%s\n%s", choose(e.started(), ",", `{"format":"`+exportFormat+`","nodes":[`), line)
	}
	e.written++
	return err
}

func (e *exportWriter) close() error {
	_, err := io.WriteString(e.w, "\n]}\n")
	return err
}

// An exportedNode has a nil acl if the file gives none.
type exportedNode struct {
	path      string
	data      []byte
	acl       []client.ACL
	ephemeral bool
}

// readExport calls found for each node, however the JSON is laid out. Errors
// from found come back as they are.
func readExport(r io.Reader, found func(exportedNode) error) error {
	d := exportDecoder{Decoder: json.NewDecoder(asText(r))}
	if err := d.expect('{'); err != nil {
		return err
	}
	format := ""
	for d.More() {
		key, err := d.Token()
		switch {
		case err != nil:
			err = d.malformed(err)
		case key == "format":
			if err = d.malformed(d.Decode(&format)); err == nil && format != exportFormat {
				err = fmt.Errorf("the format is %q, and only %q is known", format, exportFormat)
			}
		case key == "nodes":
			err = d.nodes(found)
		default:
			err = fmt.Errorf(`unknown key %q; an export has "format" and "nodes"`, key)
		}
		if err != nil {
			return err
		}
	}
	if err := d.expect('}'); err != nil {
		return err
	}
	switch _, err := d.Token(); {
	case !errors.Is(err, io.EOF):
		return errors.New("there is more after the end of the export")
	case format == "":
		return fmt.Errorf(`"format":%q is missing`, exportFormat)
	case d.count == 0:
		return errors.New("there are no nodes")
	default:
		return nil
	}
}

type exportDecoder struct {
	*json.Decoder
	count int
	last  string // the path of the last node
}

func (d *exportDecoder) expect(delimiter json.Delim) error {
	token, err := d.Token()
	if err == nil && token != delimiter {
		err = fmt.Errorf("expected %q", delimiter.String())
	}
	return d.malformed(err)
}

func (d *exportDecoder) malformed(err error) error {
	place := choose(d.count == 0, "before the first node", fmt.Sprintf("after node %d, %q", d.count, d.last))
	switch {
	case err == nil:
		return nil
	case isAny(err, io.EOF, io.ErrUnexpectedEOF):
		return fmt.Errorf("the export is cut short %s", place)
	default:
		return fmt.Errorf("not the JSON of an export, %s: %w", place, err)
	}
}

func (d *exportDecoder) nodes(found func(exportedNode) error) error {
	if err := d.expect('['); err != nil {
		return err
	}
	for d.More() {
		var raw json.RawMessage
		if err := d.Decode(&raw); err != nil {
			return d.malformed(err)
		}
		node, err := decodeNode(raw)
		if d.count, d.last = d.count+1, node.path; err != nil {
			return fmt.Errorf("node %d%s: %w", d.count, choose(node.path == "", "", fmt.Sprintf(", %q", node.path)), err)
		}
		if err := found(node); err != nil {
			return err
		}
	}
	return d.expect(']')
}

func decodeNode(raw []byte) (exportedNode, error) {
	var fields struct {
		Path      string          `json:"path"`
		Data      json.RawMessage `json:"data"`
		Base64    []byte          `json:"data_base64"`
		ACL       []string        `json:"acl"`
		Ephemeral bool            `json:"ephemeral"`
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&fields)
	node := exportedNode{path: fields.Path, data: fields.Base64, ephemeral: fields.Ephemeral}
	text := new("")
	switch {
	case err != nil:
		return node, err
	case !utf8.Valid(raw): // The decoder has put U+FFFD in the place of such bytes.
		return node, errors.New("it is not UTF-8; save the file in that encoding")
	case !znode.ValidPath(node.path):
		return node, errors.New(`"path" is missing or not a valid path`)
	case fields.Data != nil && fields.Base64 != nil:
		return node, errors.New(`it has both "data" and "data_base64"`)
	case fields.Data != nil && json.Unmarshal(fields.Data, &text) != nil:
		return node, errors.New(`"data" is neither a string nor null`)
	case fields.ACL != nil && len(fields.ACL) == 0:
		return node, errors.New(`"acl" is empty`)
	case fields.Base64 == nil && text != nil:
		node.data = []byte(*text)
	}
	for i, text := range fields.ACL {
		entry, err := parseEntry(text)
		if err == nil && (entry.Scheme == znode.SchemeAuth || isMasked(entry)) {
			err = errors.New("it has to name an identity in full")
		}
		if err != nil {
			return node, fmt.Errorf("ACL entry %d: %w", i+1, err)
		}
		node.acl = append(node.acl, entry)
	}
	return node, nil
}
