package log

import (
	"errors"
	"os"
	"time"

	"github.com/fsnotify/fsnotify"

	"oarlock/internal/adapter"
)

// Follower keeps up with one launch's output: it feeds an agent's stream and keeps the log under its cap.
// It is best effort, since no fault in reading may touch the work.
type Follower struct {
	Stream   adapter.Stream // nil for a command
	Spoke    bool           // the stream has shown something, so the CLI has taken its prompt
	Answered bool           // the model has said or called something, so the login worked
	Uncapped error          // why the log's head could not be dropped
	Emptied  bool           // someone has truncated the log, as to make room

	path        string
	file        *os.File // stays open until Drain, so a log that someone deletes still shows what the launch does
	from, limit int64
	lines       lineReader
}

// Follow starts at an offset, and keeps less than limit bytes.
func (l Log) Follow(from, limit int64) *Follower {
	f := &Follower{path: l.Path, from: from, limit: limit, lines: lineReader{offset: from}}
	if l.NewStream != nil {
		f.Stream = l.NewStream()
	}
	return f
}

// Offset is how far it has read.
func (f *Follower) Offset() int64 { return f.lines.offset }

// maxBacklog is how far a stream may run ahead before its unread lines are dropped with the rest.
const maxBacklog = 256 << 20

// CatchUp reports whether the log has grown.
func (f *Follower) CatchUp() bool {
	if f.file == nil {
		f.file, _ = os.OpenFile(f.path, os.O_RDWR, 0) // without it, bounds fails
	}
	_, end, err := file{f.file}.bounds()
	if err != nil || end == f.lines.offset {
		return false
	}
	if end < f.lines.offset {
		f.from, f.lines, f.Emptied = 0, lineReader{}, true
	}
	if f.Stream != nil {
		if end-f.lines.offset > maxBacklog {
			_ = trim(f.file, f.limit, end)
		}
		_ = f.lines.read(file{f.file}, end, f.feed)
	}
	f.lines.offset = end
	f.Uncapped = trim(f.file, f.limit, end)
	return true
}

func (f *Follower) feed(line []byte) error {
	if !takes(f.Stream, line) {
		return nil
	}
	for _, entry := range f.Stream.Feed(line, time.Now()) {
		f.Spoke, f.Answered = true, f.Answered || entry.Type == adapter.Said || entry.Type == adapter.ToolCall
	}
	return nil
}

// Drain reads the rest, and a last line with no newline. Then it closes the log.
func (f *Follower) Drain() {
	f.CatchUp()
	if f.Stream != nil {
		_ = f.lines.flush(f.feed)
	}
	_ = f.file.Close()
}

// Progress is zero for a command.
func (f *Follower) Progress() adapter.Progress {
	if f.Stream == nil {
		return adapter.Progress{}
	}
	return f.Stream.Progress()
}

// LastLines are the last that it has read. An agent's events are left out: they quote its tools and its model.
func (f *Follower) LastLines() (lines []string) {
	const window = 256 << 10
	opened, err := open(f.path)
	if err != nil {
		return nil
	}
	defer opened.Close()
	keep := func(line []byte) error {
		if len(line) > 0 && (f.Stream == nil || line[0] != '{') {
			lines = append(lines, plainText(line[:min(len(line), 2000)]))
		}
		return nil
	}
	end := f.Offset()
	reader := lineReader{offset: max(f.from, end-window), skipping: end-window > f.from}
	_ = errors.Join(reader.read(opened, end, keep), reader.flush(keep)) // fewer lines only mean fewer hints
	return lines
}

// Watch signals soon after each write to a file, and never while there is none.
// It ticks instead when the user's inotify instances are used up.
func Watch(path string) (changes <-chan struct{}, stop func()) {
	const (
		pause = 5 * time.Millisecond // gathers a burst of writes
		tick  = 250 * time.Millisecond
	)
	signal, done := make(chan struct{}, 1), make(chan struct{})
	go func() {
		var events <-chan fsnotify.Event
		var overflows <-chan error
		var ticks <-chan time.Time
		watcher, err := fsnotify.NewWatcher()
		if err == nil {
			defer watcher.Close()
			events, overflows, err = watcher.Events, watcher.Errors, watcher.Add(path)
		}
		if err != nil {
			ticks = time.Tick(tick)
		}
		for {
			select {
			case signal <- struct{}{}:
			default:
			}
			time.Sleep(pause)
			select {
			case <-done:
				return
			case <-events:
			case <-overflows:
			case <-ticks:
			}
		}
	}()
	return signal, func() { close(done) }
}
