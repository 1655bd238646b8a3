package adapter

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"oarlock/internal/text"
)

const summaryLimit = 2000

// Summary is the part of a tool's input that tells a reader what the call is about.
func Summary(input gjson.Result) string {
	keys := []string{"command", "file_path", "filePath", "notebook_path", "pattern", "url", "query", "description", "path"}
	for _, key := range keys {
		if value := input.Get(key).Str; value != "" {
			return Keep(value, summaryLimit)
		}
	}
	return Keep(input.Raw, summaryLimit)
}

// Keep copies the start of s, so that holding it does not hold the long line that it came from.
func Keep(s string, limit int) string {
	return strings.Clone(text.Cap(s, limit))
}

// JSON encodes maps, slices, strings and numbers compactly, with sorted keys and no HTML escapes.
func JSON(value any) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // only a type that JSON lacks can fail
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// Remarked is a transcript of one Remark.
func Remarked(words string) []Entry { return []Entry{{Type: Remark, Text: words}} }

// Stderr keeps the last lines of a launch that were not events. They explain a CLI that died before its stream began.
type Stderr struct{ lines []string }

// Add takes such a line, and returns it as a reader should see it.
func (s *Stderr) Add(line []byte) []Entry {
	const keptLines = 5
	trimmed := string(bytes.TrimSpace(line))
	if trimmed == "" {
		return nil
	}
	s.lines = append(s.lines, Keep(trimmed, summaryLimit))
	s.lines = s.lines[max(0, len(s.lines)-keptLines):]
	return Remarked(trimmed)
}

func (s *Stderr) String() string { return strings.Join(s.lines, "\n") }

// maxRefusals bounds what a launch that is refused without end can make its shim hold.
const maxRefusals = 100

// AddRefusal adds r to a list, once.
func AddRefusal(list []Refusal, r Refusal) []Refusal {
	if len(list) == maxRefusals || slices.Contains(list, r) {
		return list
	}
	return append(list, r)
}

var colorCode = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[[0-9;]*m") })

// WithoutColor takes the colour codes out of a line, for a CLI that writes them into a pipe too.
func WithoutColor(line []byte) []byte { return colorCode().ReplaceAll(line, nil) }

// PromptWithSchema is the prompt for a CLI that cannot be given a schema in any other way.
func (l Launch) PromptWithSchema() string {
	if l.Schema == "" {
		return l.Prompt
	}
	return l.Prompt + "\n\nEnd your last message with one JSON object that fits this JSON Schema, and nothing after it:\n" + l.Schema + "\n"
}

// ClosingJSON is the JSON object that ends a message, bare or in a code fence; "" if there is none.
// One in the middle may be a quotation, and is no answer.
func ClosingJSON(message string) string {
	const tries = 100 // keeps the time linear
	rest := strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(message), "```"))
	if !strings.HasSuffix(rest, "}") {
		return ""
	}
	for range tries {
		at := strings.IndexByte(rest, '{')
		if at < 0 {
			break
		}
		if json.Valid([]byte(rest[at:])) {
			return rest[at:]
		}
		_, rest, _ = strings.Cut(rest[at:], "\n")
	}
	return ""
}
