package work

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"oarlock/internal/delivery"
	"oarlock/internal/git"
	"oarlock/internal/run"
	"oarlock/internal/store"
)

// Standing is how far a piece of work has got.
type Standing struct {
	Tip      string // where it ends: its seal, or its branch if someone has moved that
	Empty    bool
	Delivery delivery.Record
	// Refusal is set if the last try to land this very work was refused.
	Refusal *Refusal
	// Unknown is why git could not be asked, as when the repository has moved. The work then counts as not landed.
	Unknown error

	tasks       map[string]Standing // by id
	arrivedUpTo string              // the commit that its last landing took, if the base has that
	onBase      map[string]bool     // which commits of a run's tasks the base has
}

// Waits reports that there is something to land, which has been neither landed nor pushed.
func (s Standing) Waits() bool { return !s.Empty && s.Delivery.State == delivery.None }

// RefusalOf is that of one of a run's tasks, if it has one, and else the whole work's.
func (s Standing) RefusalOf(task string) *Refusal {
	for id, standing := range s.tasks {
		if strings.EqualFold(id, task) && standing.Refusal != nil {
			return standing.Refusal
		}
	}
	return s.Refusal
}

// OwnRefusal is that of one of a run's tasks, or nil.
func (s Standing) OwnRefusal(task string) *Refusal { return s.tasks[task].Refusal }

func (s Standing) ofPart(id string) *delivery.Record { return new(s.ofTask(id).Delivery) }

func (s Standing) ofTask(id string) Standing {
	task, merged := s.tasks[id]
	if !merged {
		return Standing{Empty: true, Delivery: delivery.Record{State: delivery.None, Checks: delivery.NoChecks}, Unknown: s.Unknown}
	}
	return task
}

// Surveyor is Survey for one store, or something that stands in for it.
type Surveyor func(context.Context, []*Work) ([]Standing, error)

// Survey finds the standing of each piece of work. It starts a few git processes for each base, however much work there is.
func Survey(ctx context.Context, st *store.Store, works []*Work) ([]Standing, error) {
	all := make([]*surveyed, len(works))
	byRepo := make(map[string][]*surveyed)
	runs := make(map[string]*surveyed) // a task is surveyed with its run
	for i, w := range works {
		if w.Task == "" {
			all[i] = &surveyed{Work: w}
		} else if all[i] = runs[w.UUID]; all[i] == nil {
			r, err := run.Get(st, w.UUID)
			if err != nil {
				return nil, err
			}
			all[i] = &surveyed{Work: OfRun(r)}
			runs[w.UUID] = all[i]
		}
	}
	err := st.Read(func(tx *store.Tx) (err error) {
		for _, s := range all {
			if s.histories != nil {
				continue
			}
			if s.histories, err = readHistories(tx, s.UUID); err != nil {
				return err
			}
			if s.dropped, err = IsDropped(tx, s.UUID); err != nil {
				return err
			}
			s.Tip, s.history = s.To, s.histories[""]
			if s.Stage != AtWork || len(s.histories) > 0 {
				byRepo[s.Repo] = append(byRepo[s.Repo], s)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for repo, some := range byRepo {
		unknown := surveyRepo(ctx, st, git.Bare(repo), some)
		for _, s := range some {
			s.Unknown = unknown
		}
	}
	standings := make([]Standing, len(all))
	for i, s := range all {
		if s.tasks == nil {
			s.conclude()
		}
		standings[i] = s.Standing
		if task := works[i].Task; task != "" {
			standings[i] = s.ofTask(task)
		}
	}
	return standings, nil
}

// surveyed is one piece of work, with all that is found out about it.
type surveyed struct {
	*Work
	Standing
	history
	histories map[string]history // as readHistories gives them
	picks     picks
	bases     []string
	// copies has, for each commit in question, itself and those that have its work. arrived says whether a base has any.
	copies   map[string][]string
	arrived  map[string]bool
	sent     map[string]bool // the commits that its last landing took, if it has continued since
	dropped  bool            // as a whole
	emptied  bool
	unpushed map[*Landing]bool // the branch that it was pushed to is gone
	onRemote *surveyed         // the same, by the remotes' bases alone, if that matters
}

func surveyRepo(ctx context.Context, st *store.Store, repo git.Checkout, all []*surveyed) error {
	refs, err := repo.Refs(ctx, "refs/heads/", "refs/remotes/")
	if err != nil {
		return err
	}
	branches := indexBranches(refs)
	byBases := make(map[string][]*surveyed)
	for _, s := range all {
		if s.Tip, err = s.tip(ctx, st, branches.local[s.Branch]); err != nil {
			return err
		}
		s.unpushed = make(map[*Landing]bool)
		for _, h := range s.histories {
			s.unpushed[h.landing] = branches.wasDeleted(ctx, repo, h.landing)
		}
		if s.Tip != s.From || s.landing != nil {
			s.bases = branches.basesOf(s.Work, s.histories)
			key := strings.Join(s.bases, " ")
			byBases[key] = append(byBases[key], s)
		}
	}
	for _, some := range byBases {
		if err := askBases(ctx, st, repo, some); err != nil {
			return err
		}
	}
	return askRemotes(ctx, st, repo, branches, all)
}

// askRemotes tells a pull request that was merged from one whose work has only been landed here.
func askRemotes(ctx context.Context, st *store.Store, repo git.Checkout, b branches, all []*surveyed) error {
	byBases := make(map[string][]*surveyed)
	remoteTips := slices.Concat(slices.Collect(maps.Values(b.remote))...)
	for _, s := range all {
		var arrived bool
		for id, h := range s.histories {
			if l := h.landing; l != nil && l.How == PullRequest {
				arrived = arrived || s.arrived[l.Commit] || id != "" && s.picks.arrived[l.Commit]
			}
		}
		if bases := slices.DeleteFunc(slices.Clone(s.bases), func(tip string) bool { return !slices.Contains(remoteTips, tip) }); arrived && len(bases) > 0 {
			s.onRemote = new(*s)
			s.onRemote.bases = bases
			key := strings.Join(bases, " ")
			byBases[key] = append(byBases[key], s.onRemote)
		}
	}
	for _, some := range byBases {
		if err := askBases(ctx, st, repo, some); err != nil {
			return err
		}
	}
	return nil
}

// wasMerged reports that a remote's base has what a pull request was opened for.
func (s *surveyed) wasMerged(l *Landing) bool {
	return l != nil && s.onRemote != nil && (s.onRemote.arrived[l.Commit] || l != s.landing && s.onRemote.picks.arrived[l.Commit])
}

// branches are a repository's, with their commits.
type branches struct {
	local  map[string]string
	remote map[string][]string // as origin/main, and as main
}

func indexBranches(refs []git.Ref) branches {
	b := branches{map[string]string{}, map[string][]string{}}
	for _, ref := range refs {
		if name, ok := strings.CutPrefix(ref.Name, git.BranchRef("")); ok {
			b.local[name] = ref.Commit
			continue
		}
		name := strings.TrimPrefix(ref.Name, "refs/remotes/")
		_, short, _ := strings.Cut(name, "/")
		b.remote[name], b.remote[short] = append(b.remote[name], ref.Commit), append(b.remote[short], ref.Commit)
	}
	return b
}

// wasDeleted reports that a fetch has found a pushed branch gone. A clone of one branch never hears of the others.
func (b branches) wasDeleted(ctx context.Context, repo git.Checkout, l *Landing) bool {
	if l == nil || l.How != Pushed || b.remote[string(l.Remote+"/"+l.Branch)] != nil {
		return false
	}
	fetched, _ := repo.Run(ctx, "config", "--get-all", "remote."+string(l.Remote)+".fetch") // it may be gone too
	return strings.Contains(fetched, "refs/heads/*:refs/remotes/"+string(l.Remote)+"/*")
}

// basesOf gives the tips of the work's base and of the branches that it and its tasks were last landed on, here and on any remote.
// For work that began on no branch, any of the person's will do.
func (b branches) basesOf(w *Work, histories map[string]history) (tips []string) {
	names := []string{w.Base}
	for _, h := range histories {
		if h.landing != nil {
			names = append(names, string(h.landing.Base))
		}
	}
	if b.local[w.Base] == "" && b.remote[w.Base] != nil {
		_, short, _ := strings.Cut(w.Base, "/")
		names = append(names, short)
	}
	for _, name := range names {
		tips = append(append(tips, b.local[name]), b.remote[name]...)
	}
	if b.local[w.Base] == "" && b.remote[w.Base] == nil {
		for name, tip := range b.local {
			if !strings.HasPrefix(name, git.BranchPrefix) {
				tips = append(tips, tip)
			}
		}
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(tips))), func(tip string) bool { return tip == "" })
}

// askBases is for work that has the same bases.
func askBases(ctx context.Context, st *store.Store, repo git.Checkout, all []*surveyed) error {
	var commits []string
	err := st.Read(func(tx *store.Tx) error {
		for _, s := range all {
			s.copies = map[string][]string{s.Tip: nil}
			if s.landing != nil {
				s.copies[s.landing.Commit] = nil
			}
			for commit := range s.copies {
				copies, err := Copies(tx, commit)
				if err != nil {
					return err
				}
				s.copies[commit] = append(copies, commit)
				commits = append(commits, s.copies[commit]...)
			}
			var err error
			if s.picks, err = readPicks(tx, s.Work, s.histories, nil); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, s := range all {
		commits = append(commits, s.picks.inQuestion(ctx)...)
	}
	lacking, err := repo.Lacking(ctx, all[0].bases, commits)
	if err != nil {
		return err
	}
	for _, s := range all {
		s.arrived = make(map[string]bool)
		s.picks.find(ctx, st, s.bases, lacking)
		for commit, copies := range s.copies {
			s.arrived[commit] = slices.ContainsFunc(copies, func(id string) bool { return !lacking[id] })
		}
		s.followLanding(ctx, st, repo)
		s.emptied = s.wasEmptied(ctx, repo)
	}
	return nil
}

// wasEmptied reports that someone has put the branch back onto its base. The base then has the tip, and none of the work.
func (s *surveyed) wasEmptied(ctx context.Context, repo git.Checkout) bool {
	if s.Tip == s.To || !s.arrived[s.Tip] || s.landing != nil && s.landing.Commit == s.Tip {
		return false
	}
	added, _ := repo.Contains(ctx, s.Tip, s.To)
	return !added && !hasWork(ctx, repo, s.Tip, s.From, s.To)
}

// followLanding looks harder for work that was landed or pushed: the base may have been rebased since, or have it by a squash.
func (s *surveyed) followLanding(ctx context.Context, st *store.Store, repo git.Checkout) {
	if s.landing == nil {
		return
	}
	commit := s.landing.Commit
	if commit != s.Tip && len(s.parts) > 0 {
		listed, _ := repo.Run(ctx, "rev-list", commit, "--not", s.From, "--") // git may have pruned it
		s.sent = make(map[string]bool)
		for id := range strings.FieldsSeq(listed) {
			s.sent[id] = true
		}
	}
	if s.arrived[commit] || commit != s.Tip && s.sent == nil {
		return
	}
	for _, base := range s.bases {
		if !hasWork(ctx, repo, base, s.From, commit) {
			continue
		}
		s.arrived[commit] = true
		// Later edits to the same lines would hide it. A store that cannot be written only costs another look.
		_ = st.Write(func(tx *store.Tx) error { return NoteCopy(tx, s.Repo, commit, base) })
		return
	}
}

// hasWork is false where git cannot tell.
func hasWork(ctx context.Context, repo git.Checkout, base, from, to string) bool {
	// A last commit that only takes something back does not show in the whole change.
	if has, _ := repo.Has(ctx, base, from, to); has {
		if hasLast, _ := repo.Has(ctx, base, to+"^", to); hasLast {
			return true
		}
	}
	unmatched, err := repo.Run(ctx, "rev-list", "--cherry-pick", "--right-only", "--max-count=1", base+"..."+to, "^"+from, "--")
	return err == nil && unmatched == ""
}

func (s *surveyed) conclude() {
	s.Standing.Empty = s.Tip == s.From || s.emptied
	state := delivery.None
	if !s.Standing.Empty && !s.Unfinished {
		state = s.stateOf(s.Tip)
	}
	if l := s.landing; l != nil && s.arrived[l.Commit] {
		s.arrivedUpTo = l.Commit
	}
	s.onBase = make(map[string]bool)
	for _, commits := range s.parts {
		for _, commit := range commits {
			if s.picks.arrived[commit] || s.sent[commit] && s.arrivedUpTo != "" {
				s.onBase[commit] = true
			}
		}
	}
	s.tasks = make(map[string]Standing, len(s.parts))
	least := delivery.Merged
	for id := range s.parts {
		s.tasks[id] = s.concludeTask(id, state)
		least = delivery.Least(least, s.tasks[id].Delivery.State)
	}
	switch {
	case s.Stage != Succeeded && s.landing == nil && len(s.picks.landings) > 0:
		state = delivery.None // landing some of its tasks does not answer for those that are not done
	case len(s.parts) > 0 && s.Tip == s.To && !s.Standing.Empty && (state == delivery.None || !state.Arrived() && least.Arrived()):
		state = delivery.Least(least, delivery.Landed) // it is as far as all of its tasks are
	}
	s.Delivery, s.Refusal = s.record(state), s.refusalOf(s.Tip, state, s.EndTime)
	// A task that its agent must fix keeps the run from landing too.
	for _, id := range slices.Sorted(maps.Keys(s.tasks)) {
		if r := s.tasks[id].Refusal; s.Refusal == nil && r != nil && r.Next != nil {
			s.Refusal = r
		}
	}
	s.markDropped()
}

// concludeTask goes by the task's own landing or by its run's, whichever has got further.
func (s *surveyed) concludeTask(id string, ofRun delivery.State) Standing {
	commits, own := s.parts[id], s.histories[id]
	last := commits[len(commits)-1]
	if ofRun == delivery.None && s.sent[last] {
		ofRun = s.stateOf(s.landing.Commit)
	}
	arrived := !slices.ContainsFunc(commits, func(commit string) bool { return !s.picks.arrived[commit] })
	state := own.landing.state(s.picks.took(id), arrived, s.wasMerged(own.landing), s.unpushed[own.landing])
	task := Standing{Tip: last, Unknown: s.Unknown, Delivery: own.record(state), onBase: s.onBase}
	switch {
	case ofRun == delivery.None, state.Arrived() && (own.landing != nil || !ofRun.Arrived()):
	case state == delivery.None, ofRun.Arrived():
		task.Delivery = history{s.landing, cmp.Or(own.refusal, s.refusal)}.record(ofRun)
	}
	task.Refusal = own.refusalOf(last, task.Delivery.State, store.Time{})
	return task
}

func (h history) record(state delivery.State) delivery.Record {
	record := delivery.Record{State: state, Checks: delivery.NoChecks}
	if l := h.landing; l != nil {
		record.Remote, record.Branch, record.URL = l.Remote, l.Branch, l.URL
		record.Checks, record.Round = cmp.Or(l.Pull.Checks, delivery.NoChecks), l.Pull.Round
	}
	if h.refusal != nil && !state.Arrived() {
		record.Problem = store.Text(h.refusal.Message)
	}
	return record
}

// refusalOf gives the refusal if it was of that very work, which ended then.
func (h history) refusalOf(commit string, state delivery.State, end store.Time) *Refusal {
	if r := h.refusal; r != nil && !state.Arrived() && r.Commit == commit && !r.Time.Before(end.Time) {
		return r
	}
	return nil
}

func (s *surveyed) stateOf(commit string) delivery.State {
	return s.landing.state(s.landing != nil && s.landing.Commit == commit, s.arrived[commit], s.wasMerged(s.landing), s.unpushed[s.landing])
}

// state is that of some work. taken says that this landing took all of it, so it is false for none.
func (l *Landing) state(taken, arrived, merged, unpushed bool) delivery.State {
	switch {
	case taken && l.URL != "" && (arrived && merged && l.How == PullRequest || l.How == MergedThere):
		return delivery.Merged
	case arrived:
		return delivery.Landed
	case taken && l.How == PullRequest && l.Pull.State == delivery.Closed:
		return delivery.Closed
	case taken && l.How == PullRequest && l.Pull.State != delivery.Merged: // or else it was merged without the last push
		return delivery.Open
	case taken && l.How == Pushed && !unpushed:
		return delivery.Pushed
	}
	return delivery.None
}
