package web

import (
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/job"
	"oarlock/internal/job/log"
	"oarlock/internal/text"
)

// A page reads its log a part at a time, so the log's size does not matter.
const (
	logPartSize        = 32 << 10
	transcriptPartSize = 256 << 10 // a CLI's events are much longer than what they show
	entryLimit         = 8 << 10
	foldedAfter        = 6 // lines of a tool's result
)

type logView struct {
	log.Page
	Ended      bool  // the job has
	AtEnd      bool  // no whole line follows
	Skipped    int64 // bytes that a follower has fallen behind by, and that it leaves out
	Blocks     []logBlock
	Unfinished string // a command's last line, while that has no newline
}

// logBlock is an entry of a transcript, or a run of plain lines.
type logBlock struct {
	adapter.Entry
	Rest      string // is shown on request
	RestLines int
}

// readLog reads the part that starts at "from", the part that ends at "before", or else the last.
// With "follow" it goes to the last part if "from" is far behind.
func readLog(j *job.Job, query url.Values) (v *logView, err error) {
	size := int64(logPartSize)
	if j.Spec.Agent != nil {
		size = transcriptPartSize
	}
	extent, err := j.Log().Page(1<<62, 0)
	if err != nil {
		return nil, err
	}
	v = &logView{Ended: j.Status.Ended()}
	from := max(extent.End-size, extent.Start)
	switch {
	case query.Has("before"):
		before, err := number(query.Get("before"))
		if err != nil {
			return nil, err
		}
		from = max(before-size, extent.Start)
		size = max(before-from, 0)
	case query.Has("from"):
		asked, err := number(query.Get("from"))
		if err != nil {
			return nil, err
		}
		if query.Has("follow") && from-asked > 4*size {
			v.Skipped = from - asked
		} else {
			from = asked
		}
	}
	v.Page, err = j.Log().Page(from, size)
	v.AtEnd = v.Next >= v.End || v.From+size >= extent.End
	v.Blocks = blocks(j, v.Entries)
	if err == nil && j.Spec.Agent == nil && v.AtEnd && v.Next < v.End {
		v.Unfinished, err = j.Log().Excerpt(v.Next, entryLimit)
	}
	return v, err
}

// InsideLine reports a part in which no line starts, since one before it is that long.
func (v *logView) InsideLine() bool { return len(v.Entries) == 0 && v.Next-v.From >= logPartSize }

func blocks(j *job.Job, entries []adapter.Entry) (all []logBlock) {
	if j.Spec.Agent == nil && len(entries) > 0 {
		var lines strings.Builder
		for _, e := range entries {
			lines.WriteString(text.HeadTail(strings.TrimRight(e.Text, "\r\n"), entryLimit) + "\n")
		}
		return []logBlock{{Entry: adapter.Entry{Type: "plain", Text: lines.String()}}}
	}
	for _, e := range entries {
		b := logBlock{Entry: e}
		b.Text = text.HeadTail(strings.TrimRight(e.Text, "\r\n"), entryLimit)
		if e.Type == adapter.ToolCall {
			b.Text = strings.TrimPrefix(b.Text, j.Dir()+"/")
		}
		if e.Type == adapter.ToolResult || e.Type == adapter.ToolError {
			if lines := strings.Split(b.Text, "\n"); len(lines) > foldedAfter+1 {
				b.Text, b.Rest = strings.Join(lines[:foldedAfter], "\n"), strings.Join(lines[foldedAfter:], "\n")
				b.RestLines = len(lines) - foldedAfter
			}
		}
		if b.Text != "" || b.Tool != "" {
			all = append(all, b)
		}
	}
	return all
}

func (s *Server) logPart(r *http.Request) (page, error) {
	j, err := s.job(r)
	if err != nil {
		return page{}, err
	}
	v, err := readLog(j, r.URL.Query())
	return page{Template: "log-part", Data: v}, err
}

// rawLog sends the log's very bytes, as a file to save.
func (s *Server) rawLog(w http.ResponseWriter, r *http.Request) {
	j, err := s.job(r)
	if err != nil {
		writeProblem(w, httpStatus(err), err)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": j.Name + ".log"}))
	if s.jobs.Print(r.Context(), j, steadyWriter{w}, log.PrintOptions{Raw: true, Tail: -1}) != nil {
		panic(http.ErrAbortHandler) // so that a short file does not pass for the whole
	}
}

// steadyWriter lets a download take any time, as long as it moves.
type steadyWriter struct{ http.ResponseWriter }

func (w steadyWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(patience))
	return w.ResponseWriter.Write(p)
}
