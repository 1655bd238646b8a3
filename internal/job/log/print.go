package log

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"oarlock/internal/adapter"
)

// printer writes a log for a person: an agent's as a transcript, and a command's without escapes.
type printer struct {
	file       file
	offset     int64
	transcript *transcript // nil unless the log is read as one
	out        io.Writer
	plain      io.Closer // nil if raw
	buffered   *bufio.Writer
	dropped    func(from, to int64)
}

func (l Log) newPrinter(f file, from int64, out io.Writer, raw bool) *printer {
	p := &printer{file: f, offset: from, buffered: bufio.NewWriterSize(out, 64<<10), dropped: func(_, _ int64) {}}
	if raw {
		p.out = p.buffered
		return p
	}
	plain := newPlainWriter(p.buffered)
	p.out, p.plain = plain, plain
	if l.NewStream != nil {
		p.transcript = l.newTranscript(f, from)
	}
	return p
}

func (p *printer) write(to int64, whole bool) error {
	if p.transcript != nil {
		if start, _, err := p.file.bounds(); err == nil && start > p.transcript.lines.offset {
			p.dropped(p.transcript.lines.offset, start)
		}
		return p.transcript.read(p.file, to, whole, func(e adapter.Entry) error { return writeEntry(p.out, e) })
	}
	if to < p.offset { // the command has emptied its log
		p.offset = 0
	}
	return p.file.chunks(p.offset, to, func(offset int64, chunk []byte) error {
		if offset != p.offset {
			p.dropped(p.offset, offset)
		}
		p.offset = offset + int64(len(chunk))
		_, err := p.out.Write(chunk)
		return err
	})
}

// advance writes what is complete before to.
func (p *printer) advance(to int64) error {
	return errors.Join(p.write(to, false), p.buffered.Flush())
}

// finish writes all that is before to.
func (p *printer) finish(to int64) error {
	err := p.write(to, true)
	if p.plain != nil && err == nil {
		err = p.plain.Close()
	}
	return errors.Join(err, p.buffered.Flush())
}

// PrintOptions say how to print a log.
type PrintOptions struct {
	Raw    bool // its very bytes
	Tail   int  // only so many last lines; negative for all
	Follow bool // continue until the job ends
	// Dropped is told of bytes that would have been printed, had the cap not taken them.
	Dropped func(from, to int64)
}

// Print writes the log in constant memory. With o.Follow it continues until awaitEnd returns.
func (l Log) Print(ctx context.Context, out io.Writer, o PrintOptions, awaitEnd func(context.Context) error) error {
	f, start, end, err := l.open()
	if err != nil {
		return err
	}
	defer f.Close()
	from, skip := start, 0
	if o.Tail >= 0 {
		if from, skip, err = l.tail(f, start, end, o); err != nil {
			return err
		}
	}
	p := l.newPrinter(f, from, &lineSkipper{out: out, skip: skip}, o.Raw)
	if o.Dropped != nil {
		p.dropped = o.Dropped
	}
	if start > 0 && from == start {
		p.dropped(0, start)
	}
	if o.Follow && !l.Ended {
		return p.follow(ctx, l.Path, awaitEnd)
	}
	return p.finish(end)
}

// tail finds where the last lines start. A transcript's lines are not the log's, so it reads back far
// enough to have them, and says how many to skip.
func (l Log) tail(f file, start, end int64, o PrintOptions) (from int64, skip int, err error) {
	for n := o.Tail; ; n *= 4 {
		from, err = f.lastLines(start, end, n)
		if err != nil || o.Raw || n == 0 || l.NewStream == nil {
			return from, 0, err
		}
		counter := &lineSkipper{out: io.Discard}
		if err := l.newPrinter(f, from, counter, false).finish(end); err != nil {
			return 0, 0, err
		}
		if counter.seen >= o.Tail || from == start {
			return from, max(0, counter.seen-o.Tail), nil
		}
	}
}

// lineSkipper leaves out the first lines that it is given, and counts them all.
type lineSkipper struct {
	out        io.Writer
	skip, seen int
}

func (s *lineSkipper) Write(p []byte) (int, error) {
	rest := p
	for found := true; found && s.seen < s.skip; {
		if _, rest, found = bytes.Cut(rest, []byte("\n")); found {
			s.seen++
		}
	}
	s.seen += bytes.Count(rest, []byte("\n"))
	_, err := s.out.Write(rest)
	return len(p), err
}

func (p *printer) follow(ctx context.Context, path string, awaitEnd func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changes, stop := Watch(path)
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- awaitEnd(ctx) }()
	for {
		select {
		case <-changes:
			_, end, err := p.file.bounds()
			if err == nil {
				err = p.advance(end)
			}
			if err != nil {
				return err
			}
		case failure := <-ended:
			_, end, err := p.file.bounds()
			return errors.Join(failure, err, p.finish(end))
		}
	}
}
