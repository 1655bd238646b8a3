package adapter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

const byteOrderMark = "\xef\xbb\xbf"

// Document is a JSON settings file, edited so that taking out what was put in gives the same bytes again.
//
// That needs one fact which JSON does not hold: whether an object or list that is empty again was there
// before. A space after the entry that first filled it says so.
type Document struct {
	root    hujson.Value
	head    string // the byte order mark, and the text of a blank file
	newline string // "" in a file that is all on one line
	indent  string
}

// ParseDocument reads a settings file; nil is one that does not exist.
func ParseDocument(content []byte, comments bool) (*Document, error) {
	body := bytes.TrimPrefix(content, []byte(byteOrderMark))
	d := &Document{head: string(content[:len(content)-len(body)]), newline: "\n", indent: "  "}
	if len(bytes.TrimSpace(body)) == 0 {
		d.head = string(content)
		d.root.Value = &hujson.Object{AfterExtra: []byte("\n")}
		if content == nil {
			d.root.AfterExtra = []byte("\n")
		}
		return d, nil
	}
	if bytes.IndexByte(body, 0) >= 0 {
		return nil, errors.New("it is not UTF-8 text (UTF-16, perhaps)")
	}
	if !comments {
		if err := checkJSON(body); err != nil {
			return nil, err
		}
	}
	var err error
	if d.root, err = hujson.Parse(body); err != nil {
		return nil, fmt.Errorf("it is not valid JSON: %s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	object, ok := d.root.Value.(*hujson.Object)
	if !ok {
		return nil, errors.New("it is not a JSON object")
	}
	d.followLayout(object, body)
	if len(object.Members) == 0 {
		object.AfterExtra = append([]byte(" "), object.AfterExtra...)
	}
	return d, nil
}

func checkJSON(body []byte) error {
	err := json.Unmarshal(body, new(json.RawMessage))
	if syntaxErr, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(body[:syntaxErr.Offset], []byte("\n"))
		return fmt.Errorf("it is not valid JSON: line %d: %w", line, err)
	}
	return err
}

func (d *Document) followLayout(object *hujson.Object, body []byte) {
	if bytes.Contains(body, []byte("\r\n")) {
		d.newline = "\r\n"
	}
	if len(object.Members) == 0 {
		return
	}
	lead := object.Members[0].Name.BeforeExtra
	at := bytes.LastIndexByte(lead, '\n')
	if at < 0 {
		d.newline, d.indent = "", ""
	} else if indent := lead[at+1:]; len(bytes.TrimSpace(indent)) == 0 {
		d.indent = string(indent)
	}
}

// Bytes is the file's new content, or nil if the file was made only for entries that are gone again.
func (d *Document) Bytes() []byte {
	if size(&d.root) > 0 || unmark(&d.root) {
		return append([]byte(d.head), d.root.Pack()...)
	}
	if len(d.root.AfterExtra) > 0 {
		return nil
	}
	return append([]byte(d.head), d.root.BeforeExtra...)
}

// Get decodes the value under a path of keys, or returns nil.
func (d *Document) Get(path ...string) any {
	value := d.find(path)
	if value == nil {
		return nil
	}
	return decode(value)
}

// Set puts a value under a path of keys, and makes the objects on the way.
func (d *Document) Set(value any, path ...string) error {
	if old := d.find(path); old != nil {
		d.replace(old, value, len(path))
		return nil
	}
	last := len(path) - 1
	parent := d.find(path[:last])
	if parent == nil {
		return d.Set(map[string]any{path[last]: value}, path[:last]...)
	}
	object, ok := parent.Value.(*hujson.Object)
	if !ok {
		return fmt.Errorf("%q is not an object", strings.Join(path[:last], "."))
	}
	member := hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: d.lead(len(path)), Value: hujson.String(path[last])},
		Value: hujson.Value{Value: d.render(value, len(path))},
	}
	if d.newline != "" {
		member.Value.BeforeExtra = []byte(" ")
	}
	if n := len(object.Members); n > 0 {
		member.Value.AfterExtra = trailingComma(object.Members[n-1].Value)
	} else if last > 0 {
		object.AfterExtra = append([]byte(" "), object.AfterExtra...)
	}
	object.Members = append(object.Members, member)
	return nil
}

// Append adds a value to the list under a path of keys, and makes the list if need be.
func (d *Document) Append(value any, path ...string) error {
	parent := d.find(path)
	if parent == nil {
		return d.Set([]any{value}, path...)
	}
	list, ok := parent.Value.(*hujson.Array)
	if !ok {
		return fmt.Errorf("%q is not a list", strings.Join(path, "."))
	}
	element := hujson.Value{BeforeExtra: d.lead(len(path) + 1), Value: d.render(value, len(path)+1)}
	if n := len(list.Elements); n > 0 {
		element.AfterExtra = trailingComma(list.Elements[n-1])
	} else {
		list.AfterExtra = append([]byte(" "), list.AfterExtra...)
	}
	list.Elements = append(list.Elements, element)
	return nil
}

// DeleteStrings takes these strings out of the list under a path of keys.
func (d *Document) DeleteStrings(unwanted []string, path ...string) {
	for i := len(elements(d.find(path))) - 1; i >= 0; i-- {
		list, _ := d.find(path).Value.(*hujson.Array)
		if text, ok := decode(&list.Elements[i]).(string); ok && slices.Contains(unwanted, text) {
			list.Elements = without(list.Elements, i, itself)
			d.prune(path)
		}
	}
}

// Delete takes out the value under a path of keys, and the objects that were made only to hold it.
func (d *Document) Delete(path ...string) {
	value := d.find(path)
	if value == nil || len(path) == 0 {
		return
	}
	parentPath := path[:len(path)-1]
	object, _ := d.find(parentPath).Value.(*hujson.Object)
	for i := range object.Members {
		if &object.Members[i].Value == value {
			object.Members = without(object.Members, i, func(m *hujson.ObjectMember) *hujson.Value { return &m.Value })
			break
		}
	}
	d.prune(parentPath)
}

// prune deletes the object or list at a path if it is empty and was not there before.
func (d *Document) prune(path []string) {
	if value := d.find(path); len(path) > 0 && size(value) == 0 && !unmark(value) {
		d.Delete(path...)
	}
}

func (d *Document) find(path []string) *hujson.Value {
	value := &d.root
	for _, key := range path {
		value = member(value, key)
		if value == nil {
			return nil
		}
	}
	return value
}

// member is an object's value for a key. Of a key written twice it is the last, as JSON readers have it.
func member(value *hujson.Value, key string) *hujson.Value {
	object, ok := value.Value.(*hujson.Object)
	if !ok {
		return nil
	}
	for i := len(object.Members) - 1; i >= 0; i-- {
		if name, _ := object.Members[i].Name.Value.(hujson.Literal); name.String() == key {
			return &object.Members[i].Value
		}
	}
	return nil
}

// replace leaves a value that already means the same as it was written.
func (d *Document) replace(old *hujson.Value, value any, depth int) {
	fresh := hujson.Value{Value: d.render(value, depth)}
	if !reflect.DeepEqual(decode(old), decode(&fresh)) {
		old.Value = fresh.Value
	}
}

func (d *Document) lead(depth int) []byte {
	return []byte(d.newline + strings.Repeat(d.indent, depth))
}

func (d *Document) render(value any, depth int) hujson.ValueTrimmed {
	encoded := []byte(JSON(value))
	if d.newline != "" {
		var indented bytes.Buffer
		_ = json.Indent(&indented, encoded, strings.Repeat(d.indent, depth), d.indent) // JSON wrote it
		encoded = bytes.ReplaceAll(indented.Bytes(), []byte("\n"), []byte(d.newline))
	}
	parsed, _ := hujson.Parse(encoded)
	return parsed.Value
}

func decode(value *hujson.Value) any {
	standard := value.Clone()
	standard.Standardize()
	var decoded any
	_ = json.Unmarshal(standard.Pack(), &decoded) // it was parsed; a number out of range reads as nil
	return decoded
}

func size(value *hujson.Value) int {
	switch container := value.Value.(type) {
	case *hujson.Object:
		return len(container.Members)
	case *hujson.Array:
		return len(container.Elements)
	default:
		return 0
	}
}

// unmark reports whether an empty object or list was there before, and takes away the space that says so.
func unmark(value *hujson.Value) (marked bool) {
	switch container := value.Value.(type) {
	case *hujson.Object:
		container.AfterExtra, marked = bytes.CutPrefix(container.AfterExtra, []byte(" "))
	case *hujson.Array:
		container.AfterExtra, marked = bytes.CutPrefix(container.AfterExtra, []byte(" "))
	}
	return marked
}

// trailingComma is the AfterExtra for a new last entry: hujson writes a comma after one whose AfterExtra is not nil.
func trailingComma(last hujson.Value) hujson.Extra {
	if last.AfterExtra == nil {
		return nil
	}
	return hujson.Extra{}
}

// without deletes one entry of an object or list. A new last entry has a trailing comma only if the old one had.
func without[T any](entries []T, at int, value func(*T) *hujson.Value) []T {
	if at > 0 && at == len(entries)-1 {
		previous, comma := value(&entries[at-1]), trailingComma(*value(&entries[at]))
		if comma == nil || previous.AfterExtra == nil {
			previous.AfterExtra = comma
		}
	}
	return slices.Delete(entries, at, at+1)
}
