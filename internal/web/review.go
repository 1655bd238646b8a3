package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"oarlock/internal/control"
	"oarlock/internal/job"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

// reviewView is the Changes page. Its diff stays as it was opened, so that Land takes what the person has seen.
type reviewView struct {
	landing
	Status  string
	Version string // changes when the work does
	Remote  bool   // the repository has one, so a pull request can be opened
	Pieces  []*piece
	Diff    *diffView // nil in a refresh
	Since   string
	// Previous and Next are the pages of files around this one; 0 for none.
	Previous, Next int
}

// piece is the part of a change that one agent or command has made.
type piece struct {
	ID           string // of its task
	Path         string // the address of its job or task; "" for commits that no task has made
	Status, Cost string
	Asked        string
	Report       string
	Warnings     []string
	Agent, Busy  bool
	Landed       bool
	Try          *board.Try
	Files        []*diffFile
}

func (s *Server) reviewPage(r *http.Request) (page, error) {
	ctx := r.Context()
	subject, err := s.workSubject(r)
	if err != nil {
		return page{}, err
	}
	v := &reviewView{Since: r.URL.Query().Get("since")}
	if subject.Type == store.Run {
		err = s.describeRun(ctx, v, subject, r.PathValue("task"))
	} else {
		err = s.describeJob(ctx, v, subject)
	}
	if err != nil {
		return page{}, err
	}
	if v.Version == "" {
		// Not the standing's tip, which can be a moment old. Diff reports a failure.
		if now, _, err := v.Current(ctx, s.store); err == nil {
			v.Version = now.To
		}
	}
	if v.Ready() {
		remotes, _ := v.Git().Run(ctx, "remote")
		v.Remote = remotes != ""
	}
	if !refreshing(r) {
		var n int64
		if n, err = number(cmp.Or(r.URL.Query().Get("page"), "1")); err == nil {
			v.Diff = s.diff(ctx, v.Work, v.Since)
			err = v.shareOut(ctx, int(min(max(n, 1), 1<<20)))
		}
	}
	return page{"review", "Changes of " + v.Name, string(subject.Type) + "s", v}, err
}

func (s *Server) describeJob(ctx context.Context, v *reviewView, subject store.Subject) error {
	w, err := work.Find(ctx, s.store, subject, "")
	if err != nil {
		return err
	}
	j := w.Job
	v.Status = string(j.Status)
	v.Pieces = []*piece{{
		Path: addressOf(subject, ""), Status: v.Status, Cost: text.KnownDollars(j.Usage().CostUSD), Asked: j.What(), Report: j.Last().Text,
		Warnings: w.Warnings(), Agent: j.Spec.Agent != nil, Busy: j.Status == job.Running,
	}}
	v.landing, err = s.landing(ctx, w)
	return err
}

// describeRun has a piece for each task that has work on the run's branch, or for the one task with that id.
func (s *Server) describeRun(ctx context.Context, v *reviewView, subject store.Subject, id string) error {
	record, err := run.Get(s.store, subject.UUID)
	if err != nil {
		return err
	}
	p, err := run.Plan(s.store, record.UUID)
	if err != nil {
		return err
	}
	if v.landing, err = s.landing(ctx, work.OfRun(record)); err != nil {
		return err
	}
	specs := make(map[string]plan.Task, len(p.Tasks))
	for _, t := range p.Tasks {
		specs[t.ID] = t
	}
	for _, t := range record.Tasks {
		if !strings.EqualFold(t.ID, id) && (id != "" || t.Merged == "" && t.Status != plan.Dropped || t.Lost()) {
			continue
		}
		spec := specs[t.ID]
		one := &piece{
			ID: t.ID, Path: addressOf(subject, t.ID), Status: string(t.Status), Cost: text.KnownDollars(t.CostUSD), Asked: cmp.Or(spec.Prompt, spec.Run),
			Landed: t.Delivery.State.Arrived(), Try: t.Try, Warnings: t.Warnings, Agent: spec.Agent != nil, Busy: record.Status.Live() && (t.Status.Active() || t.Status == plan.Pending || t.Status == plan.Waiting),
		}
		if one.Agent {
			detail, err := run.GetTask(s.store, record, t.ID)
			if err != nil {
				return err
			}
			one.Report = string(detail.Report)
		}
		if v.Pieces = append(v.Pieces, one); id != "" {
			id, v.Status, v.Version = t.ID, one.Status, cmp.Or(string(cmp.Or(t.Merged, t.Commit)), "none")
		}
	}
	if id == "" {
		v.Status = string(record.Status)
		return nil
	}
	if v.landing, err = s.taskLanding(ctx, record, id); err == nil && v.Work == nil {
		_, err = work.Find(ctx, s.store, subject, id) // which says why
	}
	return err
}

// Seen is empty, since the heading follows the work. What counts is the version of the diff, which has a field of its own.
func (*reviewView) Seen() string { return "" }

// ByTasks reports that the page is a whole run's.
func (v *reviewView) ByTasks() bool { return v.Type == store.Run && v.Task == "" }

// Busy reports that some of the work is still being made.
func (v *reviewView) Busy() bool {
	return v.Stage == work.AtWork || slices.ContainsFunc(v.Pieces, func(p *piece) bool { return p.Busy })
}

// shareOut gives the pieces their files, as far as those are on the page with that number. A run's diff is that of its whole
// branch, which is what lands, and a file that several tasks have changed goes to the last of them.
func (v *reviewView) shareOut(ctx context.Context, number int) (err error) {
	var authors map[string][]string
	if v.ByTasks() {
		if authors, err = v.Authors(ctx); err != nil {
			return err
		}
		v.Pieces = append(v.Pieces, &piece{})
	}
	byID := make(map[string]*piece, len(v.Pieces))
	for _, p := range v.Pieces {
		byID[p.ID] = p
	}
	for _, f := range v.Diff.Files {
		owner := v.Pieces[len(v.Pieces)-1]
		tasks := authors[f.Path]
		// The diff leaves out the tasks that have landed, unless all have.
		if rest := slices.DeleteFunc(slices.Clone(tasks), func(id string) bool { return byID[id] != nil && byID[id].Landed }); len(rest) > 0 {
			tasks = rest
		}
		if len(tasks) > 0 {
			owner, f.Others = cmp.Or(byID[tasks[len(tasks)-1]], owner), tasks[:len(tasks)-1]
		}
		owner.Files = append(owner.Files, f)
	}
	var shown []*diffFile
	skip := (number - 1) * filesPerPage
	v.Pieces = slices.DeleteFunc(v.Pieces, func(p *piece) bool {
		all := len(p.Files)
		p.Files, skip = p.Files[min(skip, all):], max(skip-all, 0)
		p.Files = p.Files[:min(len(p.Files), filesPerPage-len(shown))]
		shown = append(shown, p.Files...)
		return v.ByTasks() && len(p.Files) == 0 && (all > 0 || p.Path == "" || v.Since != "")
	})
	if v.Previous = number - 1; number*filesPerPage < len(v.Diff.Files) {
		v.Next = number + 1
	}
	v.Diff.show(ctx, shown)
	return nil
}

// revise sends work back with the person's remark and their comments on lines, as one prompt.
func revise(c *control.Control, r *http.Request, name string) (control.Result, error) {
	var prompt text.Paragraphs
	if remark := strings.TrimSpace(typed(r, "prompt")); remark != "" {
		prompt.Add("%s", remark)
	}
	comments := r.PostForm["comment"]
	if len(comments) > 0 {
		prompt.Add("I have reviewed your change. Deal with each of these comments, and keep the rest of your work:")
	}
	for i, encoded := range comments {
		var comment lineComment
		if err := json.Unmarshal([]byte(encoded), &comment); err != nil || comment.Path == "" || comment.Line < 1 {
			return control.Result{}, problem.New(problem.InvalidInput, "comment %d does not name a file and a line", i+1)
		}
		prompt.Add("%d. %s", i+1, comment)
	}
	if len(prompt) == 0 {
		return control.Result{}, problem.New(problem.InvalidInput, "there is nothing to send").WithHint("comment on a line, or write what should change")
	}
	return c.Resume(r.Context(), name, control.ResumeRequest{Prompt: prompt.String()})
}

// lineComment is what the person has written about one line of a diff.
type lineComment struct {
	Path    string `json:"path"`
	Line    int    `json:"line"`
	Removed bool   `json:"removed"` // Line then counts in the file as it was
	Code    string `json:"code"`
	Text    string `json:"text"`
}

// String quotes the line too, which lets the agent find it if the file has changed since.
func (c lineComment) String() string {
	where := text.Quote(fmt.Sprintf("%s:%d", c.Path, c.Line), 1000)
	if c.Removed {
		where += ", a line that you removed, by its old number"
	}
	return where + "\n" + text.QuoteBlock(text.Cap(c.Code, 500), 500) + "\n" + strings.TrimSpace(c.Text)
}
