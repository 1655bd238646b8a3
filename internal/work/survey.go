package work

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"oarlock/internal/delivery"
	"oarlock/internal/git"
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

	states      map[string]delivery.State // of its tasks
	arrivedUpTo string                    // the commit that its last landing took, if the base has that
}

// Waits reports that there is something to land, which has been neither landed nor pushed.
func (s Standing) Waits() bool { return !s.Empty && s.Delivery.State == delivery.None }

func (s Standing) ofPart(id string) *delivery.Record {
	state, merged := s.states[id]
	if !merged || state == delivery.None {
		return &delivery.Record{State: delivery.None, Checks: delivery.NoChecks}
	}
	part := s.Delivery
	part.State = state
	return &part
}

// Surveyor is Survey for one store, or something that stands in for it.
type Surveyor func(context.Context, []*Work) ([]Standing, error)

// Survey finds the standing of each piece of work. It starts a few git processes for each base, however much work there is.
func Survey(ctx context.Context, st *store.Store, works []*Work) ([]Standing, error) {
	all := make([]*surveyed, len(works))
	byRepo := make(map[string][]*surveyed)
	err := st.Read(func(tx *store.Tx) (err error) {
		for i, w := range works {
			s := &surveyed{Work: w, Standing: Standing{Tip: w.To}}
			if s.history, err = readHistory(tx, w.UUID); err != nil {
				return err
			}
			all[i] = s
			if w.Stage != AtWork || s.landing != nil {
				byRepo[w.Repo] = append(byRepo[w.Repo], s)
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
		standings[i] = s.conclude()
	}
	return standings, nil
}

// surveyed is one piece of work, with all that is found out about it.
type surveyed struct {
	*Work
	Standing
	history
	bases []string
	// copies has, for each commit in question, itself and those that have its work. arrived says whether a base has any.
	copies   map[string][]string
	arrived  map[string]bool
	sent     map[string]bool // the commits that its last landing took, if it has continued since
	emptied  bool
	unpushed bool // the branch that it was pushed to is gone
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
		s.unpushed = branches.wasDeleted(ctx, repo, s.landing)
		if s.Tip != s.From || s.landing != nil {
			s.bases = branches.basesOf(s.Work, s.landing)
			key := strings.Join(s.bases, " ")
			byBases[key] = append(byBases[key], s)
		}
	}
	for _, some := range byBases {
		if err := askBases(ctx, st, repo, some); err != nil {
			return err
		}
	}
	return nil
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

// basesOf gives the tips of the work's base and of the branch that it was last landed on, here and on any remote.
// For work that began on no branch, any of the person's will do.
func (b branches) basesOf(w *Work, last *Landing) (tips []string) {
	names := []string{w.Base}
	if last != nil {
		names = append(names, string(last.Base))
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
			commits = slices.AppendSeq(commits, maps.Values(s.parts))
		}
		return nil
	})
	if err != nil {
		return err
	}
	lacking, err := repo.Lacking(ctx, all[0].bases, commits)
	if err != nil {
		return err
	}
	for _, s := range all {
		s.arrived = make(map[string]bool)
		for _, commit := range s.parts {
			s.arrived[commit] = !lacking[commit]
		}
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

func (s *surveyed) conclude() Standing {
	s.Standing.Empty = s.Tip == s.From || s.emptied
	s.Delivery = delivery.Record{State: delivery.None, Checks: delivery.NoChecks}
	if !s.Standing.Empty && !s.Unfinished {
		s.Delivery.State = s.stateOf(s.Tip)
	}
	if l := s.landing; l != nil {
		s.Delivery.Remote, s.Delivery.Branch, s.Delivery.URL = l.Remote, l.Branch, l.URL
		if s.arrived[l.Commit] {
			s.arrivedUpTo = l.Commit
		}
	}
	if r := s.refusal; r != nil && !s.Delivery.State.Arrived() {
		s.Delivery.Problem = store.Text(r.Message)
		if r.Commit == s.Tip && !r.Time.Before(s.EndTime.Time) {
			s.Refusal = r
		}
	}
	s.states = make(map[string]delivery.State)
	for id, commit := range s.parts {
		state := s.Delivery.State
		switch {
		case state != delivery.None:
		case s.sent[commit]:
			state = s.stateOf(s.landing.Commit)
		default:
			state = s.stateOf(commit)
		}
		s.states[id] = state
	}
	return s.Standing
}

func (s *surveyed) stateOf(commit string) delivery.State {
	last := cmp.Or(s.landing, &Landing{})
	switch taken := last.Commit == commit; {
	case taken && last.URL != "" && (s.arrived[commit] && last.How == PullRequest || last.How == MergedThere):
		return delivery.Merged
	case s.arrived[commit]:
		return delivery.Landed
	case taken && last.How == PullRequest:
		return delivery.Open
	case taken && last.How == Pushed && !s.unpushed:
		return delivery.Pushed
	}
	return delivery.None
}
