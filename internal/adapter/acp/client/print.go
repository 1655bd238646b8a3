package client

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/acp"
	"oarlock/internal/text"
)

const (
	// maxPiece bounds the text of one event. With JSON's escapes it is still a line that the log's reader takes whole.
	maxPiece = 64 << 10
	maxLine  = 4 << 10 // of the agent's standard error

	pulse = 200 * time.Millisecond // between two signs of life
	pause = time.Second            // after which a message is printed as far as it has come
)

// printer is the only writer of the log, so no two lines are mixed. It gathers a message's many chunks.
type printer struct {
	mu      sync.Mutex
	w       io.Writer
	busy    bool
	printed time.Time

	unsaid []byte
	more   bool // a part of this message has been printed
	idle   *time.Timer
}

func (p *printer) write(e acp.Event) {
	e.Busy, e.Text, p.printed = p.busy, text.HeadTail(e.Text, 2*maxPiece), time.Now()
	_, _ = io.WriteString(p.w, adapter.JSON(e)+"\n")
}

func (p *printer) flush() {
	if len(p.unsaid) > 0 {
		p.write(acp.Event{Type: acp.Said, Text: string(p.unsaid), More: p.more})
		p.unsaid, p.more = nil, true
	}
}

// print ends the message that is under way, unless the event is only a figure.
func (p *printer) print(e acp.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e.Type != acp.Used {
		p.flush()
		p.more = false
	}
	p.write(e)
}

func (p *printer) say(chunk string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range chunk {
		p.unsaid = utf8.AppendRune(p.unsaid, r)
		if len(p.unsaid) >= maxPiece {
			p.flush()
		}
	}
	if p.idle == nil {
		p.idle = time.AfterFunc(pause, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.flush()
		})
	}
	p.idle.Reset(pause)
}

// alive keeps work that shows nothing from counting as a stall.
func (p *printer) alive() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.printed) > pulse {
		p.write(acp.Event{Type: acp.Alive})
	}
}

func (p *printer) setBusy(busy bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.busy != busy {
		p.busy = busy
		p.write(acp.Event{Type: acp.Alive})
	}
}

// plain prints a line that cannot be taken for an event.
func (p *printer) plain(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if strings.HasPrefix(line, "{") {
		line = " " + line
	}
	_, _ = io.WriteString(p.w, line+"\n")
}

// stderrLines passes the agent's standard error on, and keeps its end.
type stderrLines struct {
	out  *printer
	line []byte
	kept adapter.Stderr
}

func (s *stderrLines) Write(chunk []byte) (int, error) {
	for piece := range bytes.Lines(chunk) {
		piece, complete := bytes.CutSuffix(piece, []byte("\n"))
		s.line = append(s.line, piece[:min(len(piece), maxLine-len(s.line))]...)
		if complete {
			s.flush()
		}
	}
	return len(chunk), nil
}

func (s *stderrLines) flush() {
	if s.kept.Add(adapter.WithoutColor(s.line)) != nil {
		s.out.plain(string(s.line))
	}
	s.line = s.line[:0]
}

// last may be called once the agent has exited.
func (s *stderrLines) last() string { return s.kept.String() }
