package round

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"oarlock/internal/delivery"
	"oarlock/internal/forge"
	"oarlock/internal/git"
	"oarlock/internal/land"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/work"
)

// The events of a round are about the run or the job.
const (
	EventBegan store.EventType = "round.began"
	EventEnded store.EventType = "round.ended"
)

// Record is what is stored of one pull request's rounds.
type Record struct {
	URL    string `json:"-"`
	Number int    `json:"number"` // of the last round that launched an agent
	// Last is the result of the last round that came to an end or failed, for a caller that was killed before it could act on it.
	Last *Result `json:"last,omitzero"`
	// Settled is the fingerprint with which the pull request last had nothing new.
	Settled string `json:"settled,omitzero"`

	// Answered has the ids of the comments and reviews that a round has had.
	Answered []string `json:"answered,omitzero"`
	Head     head     `json:"head,omitzero"`
	Current  *current `json:"current,omitzero"`

	landing *work.Landing
}

// head is what has been done about one commit.
type head struct {
	Commit  string           `json:"commit"`
	Reruns  map[string]rerun `json:"reruns,omitzero"`  // by the check's name
	Handled []string         `json:"handled,omitzero"` // the names of failed checks
	Updated string           `json:"updated,omitzero"` // the commit of the base that it was last brought up to
}

// current is a round that has not ended. Its items count as handled from when it is stored.
type current struct {
	Number int    `json:"number,omitzero"` // 0 until it needs an agent
	Items  []item `json:"items,omitzero"`
	Update string `json:"update,omitzero"` // the base's commit, if the forge wants the branch to have it
	Words  string `json:"words,omitzero"`  // the person's, until an agent has them
	Own    string `json:"own"`             // the last commit that oarlock had pushed before

	Pass   *pass `json:"pass,omitzero"`
	Passes int   `json:"passes,omitzero"`
	// Refusal is why the work did not land, until an agent is told. Refusals counts them.
	Refusal  string `json:"refusal,omitzero"`
	Refusals int    `json:"refusals,omitzero"`

	Commit  string   `json:"commit,omitzero"` // once it has landed
	Pushed  bool     `json:"pushed,omitzero"`
	Replied []string `json:"replied,omitzero"` // keys
	Failed  bool     `json:"failed,omitzero"`  // Last says how
}

// Load reads the record of some work's pull request, and refuses work that has none.
func Load(st *store.Store, of store.Subject, task string) (*Record, error) {
	return store.Get(st, func(tx *store.Tx) (*Record, error) { return load(tx, of, task) })
}

func load(tx *store.Tx, of store.Subject, task string) (*Record, error) {
	name := strings.TrimSuffix(of.Name+"/"+task, "/")
	landing, err := work.LastLanding(tx, work.Key(of.UUID, task))
	if err != nil {
		return nil, err
	}
	// A task that was pushed along with one that needs it has that one's address.
	own, err := land.WasPushed(tx, work.Key(of.UUID, task))
	if err != nil {
		return nil, err
	}
	if landing == nil || landing.URL == "" || !own {
		p := problem.New(problem.InvalidInput, "%s has no pull request of its own", name).WithHint("open one with: oarlock land %s --pr", name)
		if whole, _ := work.LastLanding(tx, of.UUID); whole != nil && whole.URL != "" && task != "" { // at worst the hint is the other
			p = p.WithHint("answer that of its run with: oarlock resume %s --from-pr", of.Name)
		}
		return nil, p
	}
	r, err := store.One(tx, func(r *Record) []any { return []any{store.JSON(r)} }, "SELECT record FROM rounds WHERE url = ?", string(landing.URL))
	r = cmp.Or(r, &Record{})
	r.URL, r.landing = string(landing.URL), landing
	return r, err
}

// Due reports that Do may find something to do. It asks nobody.
func (r *Record) Due(now forge.Summary) bool { return r.Current != nil || now.Fingerprint != r.Settled }

// HasAgent reports that a round is under way, and has resumed the work.
func (r *Record) HasAgent() bool {
	return r.Current != nil && r.Current.Pass != nil && r.Current.Pass.Given
}

// Observe stores how a pull request stands, for the work's delivery. Do does so too.
func Observe(ctx context.Context, st *store.Store, of store.Subject, task string, now forge.Summary) error {
	r, err := Load(st, of, task)
	if err != nil || r.URL != now.URL {
		return err
	}
	seen, merged := work.Pull{State: delivery.Open, Checks: checksOf(now.Tally.State()), Round: r.Number}, false
	switch now.State {
	case forge.Closed:
		seen.State = delivery.Closed
	case forge.Merged:
		seen.State = delivery.Merged
		if r.landing.How == work.PullRequest {
			if merged, err = hasLanding(ctx, st, of, r.landing, now.Head); err != nil {
				return err
			}
		}
	case forge.Open:
	}
	if seen == r.landing.Pull && !merged {
		return nil
	}
	return st.Write(func(tx *store.Tx) (err error) {
		if merged {
			err = work.NoteMerged(tx, r.URL)
		}
		return errors.Join(err, work.NotePull(tx, work.Key(of.UUID, task), of.Repo, r.URL, seen))
	})
}

func checksOf(state forge.CheckState) delivery.Checks {
	switch state {
	case forge.Pending:
		return delivery.Pending
	case forge.Passed:
		return delivery.Passing
	case forge.Failed, forge.Cancelled:
		return delivery.Failing
	default:
		return delivery.NoChecks
	}
}

// hasLanding reports that the head which was merged has all that the last landing pushed. That may have come just too late.
func hasLanding(ctx context.Context, st *store.Store, of store.Subject, l *work.Landing, head string) (bool, error) {
	copies, err := store.Get(st, func(tx *store.Tx) ([]string, error) { return work.Copies(tx, l.Commit) })
	if l.Pick.Result != "" {
		copies = []string{l.Pick.Result}
	}
	if err != nil || slices.Contains(copies, head) {
		return err == nil, err
	}
	w, err := work.Find(ctx, st, of, "")
	if err != nil {
		return false, err
	}
	repo := w.Site().Checkout
	if here, _ := repo.Commit(ctx, head); here == "" {
		// Its branch may be deleted. Without the commit, the next fetch of the base shows whether the work is there.
		_ = repo.FetchCommit(ctx, string(l.Remote), head)
	}
	return slices.ContainsFunc(copies, func(commit string) bool { return has(ctx, repo, head, commit) }), nil
}

// has is false where git cannot tell.
func has(ctx context.Context, repo git.Checkout, head, commit string) bool {
	found, _ := repo.Contains(ctx, head, commit)
	return found
}
