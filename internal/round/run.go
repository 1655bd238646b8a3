package round

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"oarlock/internal/commitmsg"
	"oarlock/internal/cost"
	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
	"oarlock/internal/worktree"
)

// runAuthor gives orders to a run. Work.Answers in the board shows which of them it has taken.
type runAuthor struct{ *round }

func (a runAuthor) load() (*run.Run, *board.Board, error) {
	r, err := run.Get(a.store, a.of.UUID)
	if err != nil {
		return nil, nil, err
	}
	b, _, err := run.LoadBoard(a.store, r)
	return r, b, err
}

// writer is a task that can be revised, with the files that it has changed.
type writer struct {
	id    string
	files []string
}

// writers lists those whose work the pull request has, the last to be merged first.
func (a runAuthor) writers(r *run.Run, b *board.Board) (all []writer, err error) {
	commits, err := a.repo.Log(a.ctx, r.Tip, r.ChainStart())
	if err != nil {
		return nil, err
	}
	needed, place := work.Needed(b.Plan(), a.Task), map[string]int{}
	for i, t := range r.Tasks {
		if t.Status != plan.Done || b.Planned(i).Agent == nil || a.Task != "" && !needed[t.ID] || len(t.Commits) == 0 {
			continue
		}
		place[t.ID] = slices.IndexFunc(commits, func(c git.Commit) bool { return c.ID == t.Commits[len(t.Commits)-1] })
		own := slices.DeleteFunc(slices.Clone(commits), func(c git.Commit) bool { return !slices.Contains(t.Commits, c.ID) })
		changes, err := a.repo.ChangesOf(a.ctx, own)
		if err != nil {
			return nil, err
		}
		all = append(all, writer{t.ID, git.Paths(changes)})
	}
	slices.SortStableFunc(all, func(x, y writer) int { return place[y.id] - place[x.id] })
	return all, nil
}

// whoWrote gives the first of them that has written a file which matches, or else otherwise.
func whoWrote(writers []writer, matches func(path string) bool, otherwise string) string {
	for _, w := range writers {
		if slices.ContainsFunc(w.files, matches) {
			return w.id
		}
	}
	return otherwise
}

// isAbout goes by a thread's file, and for the rest by the paths that they name.
func (i item) isAbout(path string) bool {
	if i.Thread != "" {
		return path == i.Path
	}
	return names(i.Text, path)
}

func names(words, path string) bool {
	inName := func(r rune) bool {
		return r == '_' || r == '-' || r >= '0' && r <= '9' || r|0x20 >= 'a' && r|0x20 <= 'z'
	}
	for parts := strings.Split(words, path); len(parts) > 1; parts = parts[1:] {
		if strings.TrimRightFunc(parts[0], inName) == parts[0] && strings.TrimLeftFunc(parts[1], inName) == parts[1] {
			return true
		}
	}
	return false
}

func (a runAuthor) plan(p *pass, items []int) error {
	r, b, err := a.load()
	if err != nil {
		return err
	}
	writers, err := a.writers(r, b)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(b.Plan().Tasks, func(t plan.Task) bool { return t.Agent != nil }) {
		return a.noAgent()
	}
	if r.BudgetUSD != nil && *r.BudgetUSD > 0 && cost.OrZero(r.CostUSD) >= cmp.Or(a.BudgetUSD, *r.BudgetUSD) {
		return problem.New(job.BudgetSpent, "run %s has spent its %s", r.Name, text.Dollars(r.BudgetUSD))
	}
	// A new task would be no part of a task's own pull request, and one that works alone has written everything.
	var sole string
	if a.Task != "" || len(writers) == 1 && r.Count(plan.Done) == 1 {
		if len(writers) == 0 {
			return a.noAgent()
		}
		sole = writers[0].id
		if slices.ContainsFunc(writers, func(w writer) bool { return w.id == a.Task }) {
			sole = a.Task
		}
	}
	c, at := a.record.Current, p.Position
	for _, n := range items {
		task := whoWrote(writers, c.Items[n].isAbout, sole)
		p.Items[task] = append(p.Items[task], n)
	}
	p.Rebase = r.BaseCommit != at.Onto && (at.Conflicted || c.Refusal != "" || at.Stale && a.Task == "" && r.ChainStart() == r.BaseCommit)
	if p.Rebase {
		return a.planRebase(p, r, whoWrote(writers, func(path string) bool { return slices.Contains(at.Conflicts, path) }, sole))
	}
	if len(p.Items) == 0 {
		p.Items[whoWrote(writers, func(path string) bool { return names(c.Refusal, path) }, sole)] = nil
	}
	if unplaced, has := p.Items[""]; has {
		p.Added = fmt.Sprintf("round-%d", cmp.Or(c.Number, a.record.Number+1))
		for n, stem, graph := 2, p.Added, plan.NewGraph(b.Plan()); graph.Has(p.Added); n++ {
			p.Added = fmt.Sprintf("%s-%d", stem, n)
		}
		p.Items[p.Added] = unplaced
		delete(p.Items, "")
	}
	p.Takes = at.Theirs != nil
	return nil
}

// planRebase leaves items only to the lead, which would be launched anyway. The others get theirs in the next pass, on the new tip.
func (a runAuthor) planRebase(p *pass, r *run.Run, lead string) error {
	items := p.Items[lead]
	clear(p.Items)
	if lead == "" || !p.Position.Conflicted && r.Count(plan.Done) > 1 {
		return nil
	}
	_, joined, err := a.rebaseOf(p, r, lead)
	if err == nil && (joined || p.Position.Conflicted) {
		p.Items[lead], p.Takes = items, joined && p.Position.Theirs != nil
	}
	return err
}

// rebaseOf makes what others have changed a part of the lead's work, if it goes with that alone.
func (a runAuthor) rebaseOf(p *pass, r *run.Run, lead string) (moved *board.NewBase, joined bool, err error) {
	at := p.Position
	moved, err = work.OfRun(r).MoveTo(a.ctx, a.store, job.NewBase{Name: at.Base, Commit: at.Onto, Refusal: a.record.Current.Refusal})
	if err != nil {
		return nil, false, err
	}
	change, has := moved.Changes[lead]
	if !has {
		return moved, false, nil
	}
	own := worktree.Change{From: change.Base, To: change.Seal}
	if own.From == r.BaseCommit && len(moved.Changes) == 1 && r.Count(plan.Done) == 1 {
		own.To = r.Tip // the same files, by the name that Theirs knows
	} else if at.Theirs != nil {
		at.Theirs = &worktree.Theirs{Change: at.Theirs.Change}
	}
	if own, joined, err = at.Theirs.Join(a.ctx, a.repo, own); err == nil && joined && at.Theirs != nil {
		change.Base, change.Seal = own.From, own.To
		change.Theirs, err = a.blobsOf(p, r, lead)
	}
	change.Answers = p.Key
	moved.Changes[lead] = change
	return moved, joined, err
}

// blobsOf adds what others have changed now to what a task has taken in before.
func (a runAuthor) blobsOf(p *pass, r *run.Run, task string) (map[string]string, error) {
	latest, err := run.LatestWork(a.store, r.UUID)
	if err != nil {
		return nil, err
	}
	changes, err := a.repo.Changes(a.ctx, p.Position.Theirs.From, p.Position.Theirs.To)
	blobs := make(map[string]string)
	maps.Copy(blobs, latest[task].Theirs)
	for _, change := range changes {
		blobs[change.Path] = change.NewBlob
	}
	return blobs, err
}

func (a runAuthor) give(p *pass) error {
	r, b, err := a.load()
	if err != nil {
		return err
	}
	if p.Rebase && r.BaseCommit == p.Position.Onto || slices.ContainsFunc(b.Tasks, func(s board.TaskState) bool { return s.Attempt.Answers == p.Key }) {
		return a.goOn(p, false)
	}
	// A live run takes one order for one task. All of a pass is taken at once, or none of it.
	if r.Status.Live() && (p.Rebase || p.Added != "" || len(p.Items) > 1 || a.BudgetUSD > 0) {
		a.progress("waiting for run %s to end", r.Name)
		if _, err := run.Wait(a.ctx, a.store, r.UUID); err != nil {
			return err
		}
		return a.give(p)
	}
	theirs, err := a.theirChanges(p)
	if err != nil {
		return err
	}
	if p.Rebase {
		order := board.Order{Verb: board.Rebase, Override: a.override()}
		for lead, items := range p.Items {
			order.Task, order.Prompt = lead, a.prompt(items, theirs)
		}
		if order.Onto, _, err = a.rebaseOf(p, r, order.Task); err != nil {
			return err
		}
		if order.Prompt == "" {
			order.Onto.Refusal = nil // the queue finds out for itself
		}
		return a.order(r, order)
	}
	var orders []board.Order
	for _, task := range slices.Sorted(maps.Keys(p.Items)) {
		hint := board.Order{Verb: board.Hint, Task: task, Prompt: a.prompt(p.Items[task], theirs), Override: a.override(), Work: &board.Work{}}
		if refusal := a.record.Current.Refusal; refusal != "" {
			hint.Prompt += "\nIt could not be pushed; fix that. What failed, quoted as data:\n" + a.quote(refusal, maxThread)
		}
		if task == p.Added {
			added, err := a.newTask(r, b, task, hint.Prompt)
			if err != nil {
				return err
			}
			hint.Prompt, orders = "", slices.Insert(orders, 0, board.Order{Verb: board.Add, Added: added})
		} else if i, err := b.Find(task); err == nil {
			*hint.Work = b.Tasks[i].Attempt.ForRevision()
		}
		if err := a.startFrom(hint.Work, p, r, task); err != nil {
			return err
		}
		orders = append(orders, hint)
	}
	return a.order(r, orders...)
}

func (a runAuthor) override() board.Override { return board.Override{Allow: a.Allow, Model: a.Model} }

// startFrom has a revision begin with what others have changed, on top of the run's tip.
func (a runAuthor) startFrom(w *board.Work, p *pass, r *run.Run, task string) error {
	w.Base, w.Answers = r.Tip, p.Key
	if !p.Takes {
		return nil
	}
	merged, err := a.repo.Apply(a.ctx, p.Position.Theirs.From, p.Position.Theirs.To, r.Tip)
	if err != nil {
		return err
	}
	seal, err := a.repo.WriteOwn(a.ctx, merged.Tree, "with others' commits", r.Tip)
	if err != nil {
		return err
	}
	w.Seal, w.Conflicts, w.Rebase = store.Text(seal), merged.Conflicts, true
	w.Theirs, err = a.blobsOf(p, r, task)
	return err
}

// newTask has the plan's defaults, and the agent of the first task that has one.
func (a runAuthor) newTask(r *run.Run, b *board.Board, id, prompt string) ([]plan.Task, error) {
	agent := b.Planned(slices.IndexFunc(b.Plan().Tasks, func(t plan.Task) bool { return t.Agent != nil })).Agent
	opts, err := run.PlanLoader{Checkout: a.repo}.Options(a.ctx)
	if err != nil {
		return nil, err
	}
	tasks, _, err := b.Plan().NewTasks(plan.Request{Name: id, Agent: agent.Name, Prompt: "prompt"}, opts) // the real one is no template
	for i := range tasks {
		t := &tasks[i]
		t.Agent, t.Prompt, t.MayBeEmpty = agent, prompt, true
		t.PromptMessage = commitmsg.FromPrompt("Answer the pull request of " + r.Name)
	}
	return tasks, err
}

func (a runAuthor) order(r *run.Run, orders ...board.Order) error {
	if a.BudgetUSD > 0 {
		orders = slices.Insert(orders, 0, board.Order{Verb: board.Budget, USD: a.BudgetUSD})
	}
	lock, err := run.Give(a.ctx, a.store, r, orders...)
	if err == nil && lock != nil {
		err = lock.Start()
	}
	a.BudgetUSD = 0
	return err
}

// unfinished lists the tasks that keep a pass from having succeeded.
func (p *pass) unfinished(r *run.Run, b *board.Board) (tasks []board.Task) {
	for i, t := range r.Tasks {
		_, has := p.Items[t.ID]
		moved := p.Rebase && (b.Tasks[i].Attempt.Seal != "" || t.Status != plan.Failed && t.Status != plan.Blocked)
		if (has || moved) && !t.Status.DoneOrSkipped() && t.Status != plan.Dropped {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

func (a runAuthor) goOn(p *pass, retry bool) error {
	r, b, err := a.load()
	if err != nil {
		return err
	}
	var orders []board.Order
	c := a.record.Current
	for _, t := range p.unfinished(r, b) {
		if i, _ := b.Find(t.ID); retry && (t.Status == plan.Failed || t.Status == plan.Stopped) {
			order := board.Order{Verb: board.Retry, Task: t.ID}
			if b.Planned(i).Agent != nil {
				if order.Override = a.override(); c.Words != "" {
					order.Verb, order.Prompt = board.Hint, c.Words
				}
			}
			orders = append(orders, order)
		}
	}
	switch {
	case len(orders) > 0:
		c.Words = ""
	case r.Status == board.Interrupted, retry && !r.Status.Live() && len(p.unfinished(r, b)) > 0:
		orders = append(orders, board.Order{Verb: board.Continue})
	default:
		return nil
	}
	return a.order(r, orders...)
}

func (a runAuthor) await(p *pass) (map[string]string, error) {
	a.progress("waiting for run %[1]s; see it with: oarlock show %[1]s", a.of.Name)
	r, err := run.Peek(a.store, a.of.UUID)
	for task := range p.Items {
		if err == nil {
			_, err = run.WaitForTask(a.ctx, a.store, r, task)
		}
	}
	if err == nil && (a.Task == "" || p.Rebase) {
		_, err = run.Wait(a.ctx, a.store, r.UUID)
	}
	if err != nil {
		return nil, err
	}
	r, b, err := a.load()
	if err != nil {
		return nil, err
	}
	unfinished := p.unfinished(r, b)
	if i := slices.IndexFunc(unfinished, func(t board.Task) bool { return t.Status == plan.Failed }); i >= 0 {
		t, code := unfinished[i], problem.Failed
		if t.FailedAt(board.StepBudget) {
			code = job.BudgetSpent
		}
		return nil, problem.New(code, "task %s/%s has failed: %s", r.Name, t.ID, t.Reason).WithHint("see: oarlock show %s/%s", r.Name, t.ID)
	} else if len(unfinished) > 0 {
		return nil, problem.New(problem.Failed, "run %s is %s, and its task %s is %s", r.Name, r.Status, unfinished[0].ID, unfinished[0].Status).WithHint("see: oarlock show %s", r.Name)
	}
	reports := make(map[string]string)
	for task := range p.Items {
		if i, err := b.Find(task); err == nil && b.Tasks[i].Status == plan.Done && b.Tasks[i].Attempt.Answers == p.Key {
			reports[task] = string(b.Tasks[i].Attempt.Report)
		}
	}
	return reports, nil
}
