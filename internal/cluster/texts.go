package cluster

import (
	"context"
	"crypto/sha1" //nolint:gosec // git's name for a blob
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/remote"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/worktree/omit"
)

// A text of any length, such as a command's output or an agent's report, is a blob on the remote. In a
// payload its field holds textPrefix and the blob's id, which the board carries as it would the text.
const textPrefix = "blob:"

const lostText = "(this text is no longer on the remote)"

// texts rewrites the long fields of a value, in a copy: out to blobs, or back from them.
type texts struct {
	out  bool
	swap func(string) string
	mask func(string) string // of secrets
}

// toBlobs moves texts into files, for a commit on the remote. commit is any id of the repository, which tells its hash.
func toBlobs(files map[string][]byte, commit string, mask func(string) string) texts {
	return texts{out: true, mask: mask, swap: func(content string) string {
		hash := sha256.New()
		if len(commit) == 2*sha1.Size {
			hash = sha1.New() //nolint:gosec // git's name for a blob
		}
		fmt.Fprintf(hash, "blob %d\x00%s", len(content), content)
		id := fmt.Sprintf("%x", hash.Sum(nil))
		files["texts/"+id] = []byte(content)
		return textPrefix + id
	}}
}

func unchanged(s string) string { return s }

// fromBlobs calls rewrite with the texts that it asks for. fetch is called if one is not on this machine.
func fromBlobs[T any](ctx context.Context, from remote.Remote, fetch func() error, rewrite func(texts) T) (T, error) {
	var ids []string
	content := make(map[string]string)
	value := rewrite(texts{mask: unchanged, swap: func(ref string) string {
		if id, ok := strings.CutPrefix(ref, textPrefix); ok && !strings.ContainsAny(id, "\n:") {
			ids = append(ids, id)
		}
		return ref
	}})
	if len(ids) == 0 {
		return value, nil
	}
	blobs, err := from.Read(ctx, ids...)
	if err == nil && slices.ContainsFunc(blobs, func(o remote.Object) bool { return o.ID == "" }) {
		if err = fetch(); err == nil {
			blobs, err = from.Read(ctx, ids...)
		}
	}
	for _, blob := range blobs {
		content[textPrefix+blob.ID] = string(blob.Content)
	}
	return rewrite(texts{mask: unchanged, swap: func(ref string) string {
		if text, ok := content[ref]; ok {
			return text
		}
		return lostText
	}}), err
}

func (x texts) text(s string) string {
	if s == "" {
		return ""
	}
	return x.swap(x.mask(s))
}

// list makes one text of many paths, which must stay as git has them.
func (x texts) list(paths []string) []string {
	if len(paths) == 0 {
		return nil
	}
	return strings.Split(x.swap(strings.Join(paths, "\x00")), "\x00")
}

func (x texts) failure(f *board.Failure) *board.Failure {
	if f == nil {
		return nil
	}
	return &board.Failure{Step: f.Step, Reason: x.mask(f.Reason), Output: x.text(f.Output), Job: f.Job}
}

func (x texts) verdict(v *board.Verdict) *board.Verdict {
	switch {
	case v == nil:
		return nil
	case x.out:
		encoded, _ := json.Marshal(v)
		return &board.Verdict{Verdict: v.Verdict, Summary: x.text(string(encoded))}
	}
	back := &board.Verdict{Verdict: v.Verdict, Summary: x.text(v.Summary)}
	_ = json.Unmarshal([]byte(back.Summary), back) // what is no verdict stands as its summary
	return back
}

// omissions travel as one, which stands for them all.
func (x texts) omissions(all omit.List) (back omit.List) {
	switch {
	case len(all) == 0:
		return nil
	case x.out:
		encoded, _ := json.Marshal(all)
		return omit.List{{What: x.swap(string(encoded))}}
	}
	_ = json.Unmarshal([]byte(x.swap(all[0].What)), &back) // what is no longer on the remote names nothing
	return back
}

func (x texts) attempt(a board.Attempt) board.Attempt {
	a.Report, a.Conflicts, a.Edited = store.Text(x.text(string(a.Report))), x.list(a.Conflicts), x.list(a.Edited)
	a.Omitted, a.Doubts, a.Message = x.omissions(a.Omitted), x.list(a.Doubts), x.text(a.Message)
	a.Failure, a.TeardownFailure, a.Review = x.failure(a.Failure), x.failure(a.TeardownFailure), x.verdict(a.Review)
	if a.Visit != nil {
		a.Visit = &board.Visit{FirstJob: a.Visit.FirstJob} // no other machine continues with it
	}
	return a
}

func (x texts) outcome(o board.Outcome) board.Outcome {
	o.Attempt, o.Ending.Failure = x.attempt(o.Attempt), x.failure(o.Ending.Failure)
	o.Ending.Ranking = slices.Clone(o.Ending.Ranking)
	for i := range o.Ending.Ranking {
		o.Ending.Ranking[i].Why = x.text(o.Ending.Ranking[i].Why)
	}
	return o
}

func (x texts) state(s board.TaskState) board.TaskState {
	s.Attempt, s.Feedback, s.Hint, s.Reason = x.attempt(s.Attempt), x.failure(s.Feedback), x.text(s.Hint), x.mask(s.Reason)
	s.Revision, s.DropFailure = x.revision(s.Revision), x.failure(s.DropFailure)
	s.Rival.Why = x.text(s.Rival.Why)
	return s
}

func (x texts) revision(r *board.Revision) *board.Revision {
	if r == nil {
		return nil
	}
	return &board.Revision{Prompt: x.text(r.Prompt), Before: x.attempt(board.Attempt{Work: r.Before}).Work}
}

func (x texts) halt(h *board.Halt) *board.Halt {
	if h == nil {
		return nil
	}
	return &board.Halt{Code: h.Code, Message: x.mask(h.Message), Hint: h.Hint, Output: store.Text(x.text(string(h.Output)))}
}

func (x texts) conflicts(all []board.Conflict) []board.Conflict {
	all = slices.Clone(all)
	for i := range all {
		all[i].Failure = x.failure(all[i].Failure)
	}
	return all
}

func (x texts) change(c board.Change) board.Change {
	tasks := make(map[int]board.TaskState, len(c.Tasks))
	for i, s := range c.Tasks {
		tasks[i] = x.state(s)
	}
	c.Tasks, c.Halt = tasks, x.halt(c.Halt)
	return c
}

func (x texts) call(c attemptCall) attemptCall {
	c.Attempt, c.Feedback, c.Hint, c.Reports = x.attempt(c.Attempt), x.failure(c.Feedback), x.text(c.Hint), slices.Clone(c.Reports)
	c.Revision = x.revision(c.Revision)
	for i := range c.Reports {
		c.Reports[i].Text = x.text(c.Reports[i].Text)
	}
	return c
}
