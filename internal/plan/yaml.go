package plan

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

const maxDepth = 32 // a valid plan needs 5

type nodeKind int

const (
	nullNode nodeKind = iota
	textNode
	listNode
	mapNode
)

// node is a YAML value with its aliases and merge keys resolved. A scalar is the text as typed, so
// "run: true" and "id: 01" mean what they say.
type node struct {
	Position
	kind    nodeKind
	text    string
	items   []*node
	entries []entry
	size    int // roughly its bytes, with aliases written out
}

type entry struct{ key, value *node }

// document reads a file's one YAML document. It returns nil if it cannot, and a null node for an empty file.
func (r *reader) document(file string, data []byte) *node {
	start := &node{Position: Position{File: file, Line: 1, Column: 1}}
	if len(data) > int(MaxSize) {
		r.fail(start, "the file is larger than the limit of %s", MaxSize)
		return nil
	}
	root := start
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return root
		} else if err != nil {
			r.syntaxError(file, data, err)
			return nil
		}
		c := converter{reader: r, file: file, anchors: make(map[*yaml.Node]*node)}
		switch n := c.convert(doc.Content[0], 0); {
		case n == nil:
			return nil
		case n.kind == nullNode:
		case root != start:
			r.fail(n, "a second YAML document starts here").hint("remove the --- line before it")
			return nil
		default:
			root = n
		}
	}
}

func (r *reader) syntaxError(file string, data []byte, err error) {
	at, message := Position{File: file}, err.Error()
	if e, ok := errors.AsType[*yaml.LoadError](err); ok {
		mark := e.Mark
		message = e.Message
		if strings.Contains(e.ContextMsg, "quoted scalar") || strings.Contains(e.ContextMsg, "simple key") {
			// The parser notices only lines later; the mistake is where the value began.
			mark, message = e.ContextMark, message+" "+e.ContextMsg
		}
		at.Line, at.Column = mark.Line, mark.Column
	}
	if at.Line == 0 {
		at.Line, at.Column = firstUnreadable(data)
		r.fail(&node{Position: at}, "not YAML text: %s", message).hint("save the file as plain UTF-8")
		return
	}

	d := r.fail(&node{Position: at}, "invalid YAML: %s", message)
	lines := strings.Split(string(data)+"\n", "\n")
	noBreakLine := 1 + slices.IndexFunc(lines, func(line string) bool {
		return strings.HasPrefix(strings.TrimLeft(line, " -"), "\u00a0") || strings.Contains(line, ":\u00a0")
	})
	switch line := lines[min(at.Line, len(lines))-1]; {
	case strings.Contains(message, "depth"):
	case strings.HasPrefix(line, "```"):
		d.hint("remove the Markdown fence around the plan")
	case noBreakLine > 0:
		d.hint("line %d has a no-break space (U+00A0), as text copied from a web page may; type a plain one", noBreakLine)
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		d.hint("indent with spaces, not tabs")
	case strings.Contains(message, "anchor"):
		d.hint(`put a value that starts with * in quotes, as in "*.go"`)
	case strings.Contains(message, "expected ','"):
		d.hint(`close the bracket, and put a value that holds { } [ ] or a comma in quotes, as in ["${item}/**"]`)
	default:
		d.hint(`check the indentation, and put a value that holds ": " or starts with a symbol in quotes`)
	}
}

// firstUnreadable finds the byte that the YAML library refuses without saying where.
func firstUnreadable(data []byte) (line, column int) {
	before := data[:max(0, bytes.IndexFunc(data, func(c rune) bool {
		return c == utf8.RuneError || unicode.IsControl(c) && !strings.ContainsRune("\t\r\n", c)
	}))]
	return 1 + bytes.Count(before, []byte("\n")), 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
}

// converter makes nodes. An alias shares its anchor's node, so a bomb is measured but never built.
type converter struct {
	*reader
	file    string
	anchors map[*yaml.Node]*node
	size    int
}

// convert returns nil when a limit is passed.
func (c *converter) convert(y *yaml.Node, depth int) *node {
	n := &node{Position: Position{File: c.file, Line: y.Line, Column: y.Column}}
	if y.Kind == yaml.AliasNode {
		return c.alias(y, n)
	}
	if depth > maxDepth {
		c.fail(n, "values are nested more than %d deep", maxDepth)
		return nil
	}
	if y.Tag != "" && !strings.HasPrefix(y.Tag, "!!") {
		// "proof: ! grep TODO" would otherwise lose its "!" and prove the opposite.
		c.fail(n, "YAML reads a leading ! as a tag and drops it").hint("put the whole value in quotes")
	}

	before := c.size
	c.size += len(y.Value) + 1
	children := make([]*node, len(y.Content))
	for i, child := range y.Content {
		children[i] = c.convert(child, depth+1)
		if children[i] == nil {
			return nil
		}
	}
	switch {
	case y.Kind == yaml.SequenceNode:
		n.kind, n.items = listNode, children
	case y.Kind == yaml.MappingNode:
		n.kind, n.entries = mapNode, c.entries(children)
	case y.Tag == "!!null" && (y.Value == "" || y.Value == "~" || strings.EqualFold(y.Value, "null")):
		n.text = y.Value
	default:
		n.kind, n.text = textNode, y.Value
	}
	if strings.ContainsRune(n.text, 0) {
		c.fail(n, "a value cannot hold a NUL character")
	}
	n.size = c.size - before
	if y.Anchor != "" {
		c.anchors[y] = n
	}
	return n
}

func (c *converter) alias(y *yaml.Node, at *node) *node {
	target := c.anchors[y.Alias]
	if target == nil {
		c.fail(at, "the alias *%s stands inside its own anchor", y.Value)
		return nil
	}
	c.size += target.size
	if c.size > int(MaxSize) {
		c.fail(at, "with its aliases written out, the file is larger than the limit of %s", MaxSize).
			hint("share text through defaults or each")
		return nil
	}
	return target
}

// entries pairs keys with values. A mapping's own keys win over those that "<<" merges in.
func (c *converter) entries(children []*node) []entry {
	var entries []entry
	var merges []*node
	seen := make(map[string]*node, len(children)/2)
	for i := 0; i+1 < len(children); i += 2 {
		key, value := children[i], children[i+1]
		switch first := seen[key.text]; {
		case key.kind == listNode || key.kind == mapNode:
			c.fail(key, "a key must be plain text").hint("put a value that starts with { in quotes")
		case key.text == "<<":
			merges = append(merges, value.list()...)
		case first != nil:
			c.fail(key, "%q is given twice", key.text).hint("the first is on line %d", first.Line)
		default:
			seen[key.text] = key
			entries = append(entries, entry{key, value})
		}
	}
	for _, merge := range merges {
		if merge.kind != mapNode {
			c.fail(merge, "<< merges only mappings")
		}
		for _, e := range merge.entries {
			if seen[e.key.text] == nil {
				seen[e.key.text] = e.key
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// list is a list's items. A lone value is a list of one, and an absent value is nil.
func (n *node) list() []*node {
	switch {
	case n == nil:
		return nil
	case n.kind == listNode:
		return n.items
	default:
		return []*node{n}
	}
}

// texts reads each of a list's items. It is nil only for an absent value.
func (n *node) texts(read func(item *node) string) []string {
	if n == nil {
		return nil
	}
	texts := []string{}
	for _, item := range n.list() {
		texts = append(texts, read(item))
	}
	return texts
}

// value is a scalar's text, and "" for an absent value.
func (n *node) value() string {
	if n == nil {
		return ""
	}
	return n.text
}
