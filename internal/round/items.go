package round

import (
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/forge"
	"oarlock/internal/text"
)

// How much of a pull request one round takes. What does not fit is left for the next.
const (
	maxComment = 4 << 10
	maxThread  = 12 << 10
	maxItems   = 64 << 10
	maxLine    = 200
	maxNamed   = 5
)

// item is one thing for an agent to answer: a failed check, a thread, or a comment or a review of the whole.
type item struct {
	Text string `json:"text"` // for the prompt: masked, quoted and capped

	Check string `json:"check,omitzero"` // its name

	Comments []string `json:"comments,omitzero"` // their ids
	Thread   string   `json:"thread,omitzero"`
	Path     string   `json:"path,omitzero"`
	URL      string   `json:"url,omitzero"`

	Given  bool   `json:"given,omitzero"` // to an agent, whose work on it has passed
	Answer string `json:"answer,omitzero"`
}

func (r *round) quote(s string, limit int) string { return text.QuoteBlock(r.mask(s), limit) }

// newItems puts comments first, so that many long logs cannot keep them out.
func (r *round) newItems(failed []forge.Check) (items []item, err error) {
	size := 0
	add := func(i item) bool {
		if size += len(i.Text); size > maxItems && len(items) > 0 {
			return false
		}
		items = append(items, i)
		return true
	}
	for _, t := range r.seen.Threads {
		if i := r.ofThread(t); !t.Resolved && len(i.Comments) > 0 {
			add(i)
		}
	}
	general := slices.Clone(r.seen.Comments)
	for _, review := range r.seen.Reviews {
		if review.Decision != forge.Approved { // which asks for nothing
			general = append(general, review.Comment)
		}
	}
	slices.SortStableFunc(general, func(a, b forge.Comment) int { return a.Time.Compare(b.Time) })
	for _, c := range general {
		if !slices.Contains(r.record.Answered, c.ID) && strings.TrimSpace(c.Body) != "" {
			add(item{Comments: []string{c.ID}, URL: c.URL, Text: fmt.Sprintf("On the whole pull request, %s wrote:\n%s", c.Author, r.quote(c.Body, maxComment))})
		}
	}
	for _, c := range failed {
		log, err := r.Forge.FailedLog(r.ctx, r.record.URL, c)
		if _, transient := forge.Transient(err); transient {
			return nil, err
		}
		i := item{Check: c.Name, Text: "The check " + text.Quote(c.Name, maxLine) + " has failed."}
		if strings.TrimSpace(log) == "" {
			i.Text += " Its log cannot be had."
		} else {
			i.Text += " The end of its log:\n" + r.quote(log, min(forge.MaxLog, max(maxItems/2/len(failed), 1<<10)))
		}
		if !add(i) {
			break
		}
	}
	return items, nil
}

// ofThread has all of a thread, since a new comment makes no sense without those before it.
func (r *round) ofThread(t forge.Thread) item {
	where := "On " + text.Quote(t.Path, 2*maxLine)
	if t.Line > 0 {
		where += fmt.Sprintf(", line %d", t.Line)
	}
	if t.Outdated {
		where += " of an earlier version"
	}
	i := item{Thread: t.ID, Path: t.Path}
	var said []string
	size := 0
	for _, c := range slices.Backward(t.Comments) {
		verb := "wrote earlier, and has had an answer"
		if !slices.Contains(r.record.Answered, c.ID) {
			verb, i.Comments = "wrote", append(i.Comments, c.ID)
		}
		if words := fmt.Sprintf("%s %s:\n%s", c.Author, verb, r.quote(c.Body, maxComment)); size < maxThread {
			said, size = append(said, words), size+len(words)
		}
	}
	slices.Reverse(said)
	if more := len(t.Comments) - len(said); more > 0 {
		where += ", after " + text.Count(more, "comment") + " not shown here"
	}
	i.Text = where + ", " + strings.Join(said, "\n")
	return i
}
