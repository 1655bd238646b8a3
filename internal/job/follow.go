package job

import (
	"cmp"
	"os"
	"time"

	"github.com/fsnotify/fsnotify"

	"oarlock/internal/adapter"
)

// follower keeps up with the latest launch's output: it feeds an agent's stream and holds the log to its cap.
// It is best effort, since no fault in reading may touch the work.
type follower struct {
	path     string
	file     *os.File // stays open until drain, so a log that someone deletes still shows what the launch does
	limit    int64
	lines    lineReader
	stream   adapter.Stream // nil for a command
	spoke    bool           // the stream has shown something, so the CLI has taken its prompt
	uncapped error          // why the log's head could not be dropped
	emptied  bool           // someone has truncated the log, as to make room
}

func newFollower(j *Job) *follower {
	f := &follower{path: j.LogPath, limit: int64(cmp.Or(j.Spec.MaxLog, DefaultMaxLog)), lines: lineReader{offset: j.Last().LogFrom}}
	if !j.Last().Setup {
		f.stream = j.newStream()
	}
	return f
}

// maxBacklog is how far a stream may run ahead before its unread lines are dropped with the rest.
const maxBacklog = 256 << 20

// catchUp reports whether the log has grown.
func (f *follower) catchUp() bool {
	if f.file == nil {
		f.file, _ = os.OpenFile(f.path, os.O_RDWR, 0) // without it, bounds fails
	}
	log := logFile{f.file}
	_, end, err := log.bounds()
	if err != nil || end == f.lines.offset {
		return false
	}
	if end < f.lines.offset {
		f.lines, f.emptied = lineReader{}, true
	}
	if f.stream != nil {
		if end-f.lines.offset > maxBacklog {
			_ = trimLog(f.file, f.limit, end)
		}
		_ = f.lines.read(log, end, f.feed)
	}
	f.lines.offset = end
	f.uncapped = trimLog(f.file, f.limit, end)
	return true
}

func (f *follower) feed(line []byte) error {
	f.spoke = len(f.stream.Feed(line, time.Now())) > 0 || f.spoke
	return nil
}

// drain reads the rest, and a last line with no newline. Then it closes the log.
func (f *follower) drain() {
	if f.catchUp(); f.stream != nil {
		_ = f.lines.flush(f.feed)
	}
	_ = f.file.Close()
}

func (f *follower) progress() adapter.Progress {
	if f.stream == nil {
		return adapter.Progress{}
	}
	return f.stream.Progress()
}

// watchFile signals soon after each write to a file, and never while there is none.
func watchFile(path string) (changes <-chan struct{}, stop func()) {
	const (
		pause    = 5 * time.Millisecond // gathers a burst of writes
		fallback = 250 * time.Millisecond
	)
	signal, done := make(chan struct{}, 1), make(chan struct{})
	go func() {
		wait, release := fileEvents(path, done, fallback)
		defer release()
		for more := true; more; more = wait() {
			select {
			case signal <- struct{}{}:
			default:
			}
			time.Sleep(pause)
		}
	}()
	return signal, func() { close(done) }
}

// fileEvents returns a function that waits for a change, and is false once done is closed.
// It ticks instead when the user's inotify instances are used up.
func fileEvents(path string, done <-chan struct{}, tick time.Duration) (wait func() bool, release func()) {
	var events <-chan fsnotify.Event
	var overflows <-chan error
	var ticks <-chan time.Time
	release = func() {}
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		events, overflows, release = watcher.Events, watcher.Errors, func() { _ = watcher.Close() }
		err = watcher.Add(path)
	}
	if err != nil {
		ticks = time.Tick(tick)
	}
	return func() bool {
		select {
		case <-done:
			return false
		case <-events:
		case <-overflows:
		case <-ticks:
		}
		return true
	}, release
}
