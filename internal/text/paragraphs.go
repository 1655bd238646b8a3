package text

import (
	"fmt"
	"strings"
)

// Paragraphs builds a prompt.
type Paragraphs []string

// Add formats one more.
func (p *Paragraphs) Add(format string, args ...any) { *p = append(*p, fmt.Sprintf(format, args...)) }

func (p Paragraphs) String() string { return strings.Join(p, "\n\n") + "\n" }
