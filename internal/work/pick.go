package work

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/store"
)

// Pick is what the landing of one task has taken from its run's branch.
type Pick struct {
	// Commits are the task's own, and Along those of the tasks that it needs.
	Commits []string `json:"commits,omitzero"`
	Along   []string `json:"along,omitzero"`
	// Result has them all, on top of Onto. Both are empty if there was nothing left to take.
	Onto   string `json:"onto,omitzero"`
	Result string `json:"result,omitzero"`
}

// alone follows a commit, as it does in git, to mean only its own change and not those under it.
const alone = "^!"

// NotePicked records that result has the change that each of those commits makes.
func NotePicked(tx *store.Tx, repo string, commits []string, result string) (err error) {
	for _, commit := range commits {
		err = errors.Join(err, NoteCopy(tx, repo, commit+alone, result))
	}
	return err
}

// Commits are those of one of a run's tasks on its branch, oldest first.
func (w *Work) Commits(task string) []string { return w.parts[task] }

// Needed gives the ids of a task and of all that it needs, however indirectly.
func Needed(rules *plan.Plan, task string) map[string]bool {
	graph, needed := plan.NewGraph(rules), map[string]bool{task: true}
	index, found := graph.Index(task)
	for due := []int{index}; found && len(due) > 0; due = due[1:] {
		for _, need := range graph.Needs(due[0]) {
			if id := rules.Tasks[need].ID; !needed[id] {
				needed[id], due = true, append(due, need)
			}
		}
	}
	return needed
}

// landsAlong names the tasks that would land with this one.
func (w *Work) landsAlong(ctx context.Context, st *store.Store) (ids []string, err error) {
	if w.Task == "" || len(w.own) == 0 {
		return nil, nil
	}
	rules, err := run.Plan(st, w.UUID)
	if err != nil {
		return nil, err
	}
	needed := Needed(rules, w.Task)
	if len(needed) == 1 {
		return nil, nil
	}
	standing, err := w.ofWhole(ctx, st)
	for id, task := range standing.tasks {
		if id != w.Task && needed[id] && !task.Delivery.State.Arrived() {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, err
}

func (w *Work) ofWhole(ctx context.Context, st *store.Store) (Standing, error) {
	whole, err := Find(ctx, st, w.Owner(), "")
	if err != nil {
		return Standing{}, err
	}
	return whole.Standing(ctx, st)
}

func (w *Work) lastCommit() string {
	if commits := w.parts[w.Task]; len(commits) > 0 {
		return commits[len(commits)-1]
	}
	return w.To
}

// Owner is the run or the job that its events are about.
func (w *Work) Owner() store.Subject {
	owner := w.Subject
	owner.Name, _, _ = strings.Cut(w.Name, "/")
	return owner
}

// EventData names the task in the data of an event, if it is one.
func (w *Work) EventData(data store.Data) store.Data {
	if w.Task != "" {
		data["task"] = w.Task
	}
	return data
}

// Picked says which commits of a run's branch a base has through the landing of single tasks.
func (w *Work) Picked(ctx context.Context, st *store.Store, base string, commits []string) (map[string]bool, error) {
	p, err := store.Get(st, func(tx *store.Tx) (picks, error) {
		histories, err := readHistories(tx, w.UUID)
		if err != nil {
			return picks{}, err
		}
		return readPicks(tx, w, histories, commits)
	})
	if err != nil {
		return nil, err
	}
	lacking, err := w.Git().Lacking(ctx, []string{base}, p.inQuestion(ctx))
	if err != nil {
		return nil, err
	}
	p.find(ctx, st, []string{base}, lacking)
	return p.arrived, nil
}

// picks finds out, commit by commit, what a base has of a run.
type picks struct {
	work     *Work
	landings map[string]*Landing // by task
	copies   map[string][]string // of each commit in question, with itself
	// was has, for a commit of a task, the one with the same change that the task's last landing took.
	was     map[string]string
	arrived map[string]bool
}

func readPicks(tx *store.Tx, w *Work, histories map[string]history, more []string) (picks, error) {
	p := picks{work: w, landings: map[string]*Landing{}, copies: map[string][]string{}, was: map[string]string{}, arrived: map[string]bool{}}
	commits := slices.Clone(more)
	for id, own := range w.parts {
		commits = append(commits, own...)
		if l := histories[id].landing; l != nil {
			p.landings[id], commits = l, append(commits, l.Pick.Commits...)
		}
	}
	if len(commits) == 0 {
		return p, nil
	}
	for _, commit := range commits {
		p.copies[commit] = []string{commit}
	}
	rows, err := store.All(tx, func(row *[2]string) []any { return []any{&row[0], &row[1]} },
		"SELECT value, result FROM json_each(?) CROSS JOIN replays ON source = value || ?", store.JSON(slices.Collect(maps.Keys(p.copies))), alone)
	for _, row := range rows {
		p.copies[row[0]] = append(p.copies[row[0]], row[1])
	}
	return p, err
}

// inQuestion lists the commits to ask the bases for.
func (p picks) inQuestion(ctx context.Context) (commits []string) {
	for id, l := range p.landings {
		p.match(ctx, p.work.parts[id], l.Pick.Commits)
	}
	for _, copies := range p.copies {
		commits = append(commits, copies...)
	}
	return commits
}

// match tells a task's commits by their change, since they are made anew when another task is dropped.
func (p picks) match(ctx context.Context, now, taken []string) {
	for _, commit := range now {
		i := slices.Index(taken, commit)
		if i < 0 {
			i = slices.IndexFunc(taken, func(old string) bool {
				has, _ := p.work.Git().Has(ctx, old, commit+"^", commit) // git may have pruned it
				return has
			})
		}
		if i < 0 {
			return
		}
		p.was[commit], taken = taken[i], taken[i+1:]
	}
}

// took reports that a task's last landing took all that it has now.
func (p picks) took(task string) bool {
	if p.landings[task] == nil {
		return false
	}
	commits := p.work.parts[task]
	return p.was[commits[len(commits)-1]] != ""
}

func (p picks) find(ctx context.Context, st *store.Store, bases []string, lacking map[string]bool) {
	for commit, copies := range p.copies {
		p.arrived[commit] = slices.ContainsFunc(copies, func(id string) bool { return !lacking[id] })
	}
	// A base may have been rebased since, or have a pull request by a squash.
	foundOn := make(map[string]int) // the base that has each result
	for _, l := range p.landings {
		pick := l.Pick
		if pick.Result == "" || !slices.ContainsFunc(pick.Commits, func(commit string) bool { return !p.arrived[commit] }) {
			continue
		}
		if _, asked := foundOn[pick.Result]; !asked {
			foundOn[pick.Result] = slices.IndexFunc(bases, func(base string) bool { return hasWork(ctx, p.work.Git(), base, pick.Onto, pick.Result) })
		}
		if foundOn[pick.Result] < 0 {
			continue
		}
		commits := slices.Concat(pick.Commits, pick.Along)
		for _, commit := range commits {
			p.arrived[commit] = true
		}
		// Later edits to the same lines would hide it. A store that cannot be written only costs another look.
		_ = st.Write(func(tx *store.Tx) error { return NotePicked(tx, p.work.Repo, commits, bases[foundOn[pick.Result]]) })
	}
	for commit, old := range p.was {
		p.arrived[commit] = p.arrived[commit] || p.arrived[old]
	}
}
