// Package land takes the work of runs and worktree jobs to the base, a remote or a pull request.
//
// A landing makes a candidate (the work, replayed and signed if need be), verifies it, records it, and only
// then moves a ref. Whether it got that far is always read from the ref, so any step can be repeated.
package land

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"oarlock/internal/forge"
	"oarlock/internal/git"
	"oarlock/internal/next"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
	"oarlock/internal/work"
)

// The problems of a landing. None of them has changed the base or the work.
const (
	Unfinished   problem.Code = "unfinished"
	Conflict     problem.Code = "merge_conflict"
	VerifyFailed problem.Code = "verify_failed"
	Protected    problem.Code = "protected"
	InTheWay     problem.Code = "checkout_dirty"
	SignFailed   problem.Code = "sign_failed"
	PushFailed   problem.Code = "push_failed"
	RemoteMoved  problem.Code = "remote_branch_moved"
	Changed      problem.Code = "work_changed"
	NotOpen      problem.Code = "pull_request_ended"
)

// ErrUnreachable is in the failure to ask a remote, which time may cure.
var ErrUnreachable = errors.New("cannot reach")

// Options say how to land. The zero value fast-forwards the base, for the person.
type Options struct {
	Task    string // of a run, to land with what it needs and without the rest
	Partial bool   // also land a run or a job that did not succeed
	Onto    string // the branch to land on, in place of the base
	// AllowProtected lands a change to protected files on purpose.
	AllowProtected bool
	// Shown, if set, is the commit or the tree that the person has read. Work that has other files by now is refused.
	Shown string

	Squash  bool   // as one commit
	Message string // of that commit, and so it implies Squash

	Push   bool   // to a branch of the remote, and leave the base alone
	PR     bool   // push, and open or update a pull request
	Draft  bool   // open it as a draft
	Title  string // of the pull request, in place of one from the commits
	Body   string // in place of what its body says of them
	Branch string // the remote's; default: the one pushed before, or else the work's own
	Remote string // default: the base's

	// For a round. Update is the pull request, which must still be open. AsBefore takes Partial from the last push.
	// OnlyChanges leaves the branch as it is if a push would only bring it the base.
	Update                string
	AsBefore, OnlyChanges bool

	By string // the uuid of the agent that asks, whose own claims are not in the way
	// Progress hears of each slow step, and of what a hook or a remote prints.
	Progress func(line string)
}

// Result is a landing that went well.
type Result struct {
	UUID string   `json:"uuid"`
	Name string   `json:"name"`
	How  work.How `json:"how"`
	Base string   `json:"base"`
	// Commit is where the base, or the remote's branch, is now. Commits counts those that it has of the work.
	Commit  string `json:"commit"`
	Commits int    `json:"commits"`
	// Already says that the work was there before, and Empty that there was none.
	Already  bool `json:"already"`
	Empty    bool `json:"empty"`
	Replayed bool `json:"replayed"`
	Verified bool `json:"verified"` // verify has passed on these very files
	Signed   bool `json:"signed"`

	Remote   store.Text `json:"remote"`
	Branch   store.Text `json:"branch"`
	URL      store.Text `json:"url"`
	Opened   bool       `json:"opened"` // the pull request is new
	Warnings []string   `json:"warnings"`

	Own string `json:"-"` // the last commit of the remote's branch that a landing pushed
}

// landing is one call of Land.
type landing struct {
	Options
	ctx   context.Context
	store *store.Store
	write func(func(*store.Tx) error) error

	// work is as it is now. The commits after its Start, up to its To, are the ones to land.
	work *work.Work
	// part is set if only some of a run's tasks land.
	part  *part
	site  step.Site
	rules *plan.Plan
	// byProof says that the proof of a task that lands alone stands in for the verify that it lacks.
	byProof bool
	// repo is the checkout that the work was started in, whose settings and hooks count; bare if that is gone.
	repo git.Checkout
	// For a push, upstream is the remote that has the base, and leftOut says that it lacks the start.
	upstream  string
	leftOut   bool
	branch    remoteBranch
	conflicts []string // with the base, once it is refused for them

	github  forge.GitHub
	key     string // of the journal
	journal journal
	result  Result
	next    *next.Step // for a refusal
}

// Land takes the work of a run or a worktree job to its base, or to a remote. Ending ctx stops its verify.
func Land(ctx context.Context, st *store.Store, of store.Subject, opts Options) (*Result, error) {
	if err := opts.Check(); err != nil {
		return nil, err
	}
	held, err := hold(ctx, st, of, opts.Task)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	l := &landing{Options: opts, ctx: ctx, store: st, write: held.Write, work: held.Work}
	l.result = Result{UUID: of.UUID, Name: of.Name, Warnings: []string{}}
	switch err := l.land(held); {
	case err == nil:
		return &l.result, nil
	case ctx.Err() != nil:
		return nil, problem.New(problem.Failed, "the landing of %s was stopped", l.work.Name).WithHint("nothing is lost; run the same command to continue")
	case problem.Is(err, work.Dropped), problem.Of(err).Code.ExitStatus() == problem.Usage.ExitStatus(), problem.Is(err, Changed), problem.Is(err, NotOpen):
		return nil, err // that is about the command, and not the work
	default:
		_ = l.write(func(tx *store.Tx) error { return l.work.NoteRefusal(tx, problem.Of(err), l.next) }) // the person has the error itself
		return nil, err
	}
}

func hold(ctx context.Context, st *store.Store, of store.Subject, task string) (*work.Held, error) {
	if task != "" {
		return work.HoldTasks(ctx, st, of)
	}
	return work.Hold(ctx, st, of, "land")
}

func (l *landing) land(held *work.Held) error {
	if err := l.load(held); err != nil {
		return err
	}
	to := l.toBase
	if l.Push || l.PR {
		to = l.toRemote
	}
	return cmp.Or(to(), l.abandonVerify())
}

// Check refuses options that do not go together.
func (o Options) Check() error {
	switch {
	case o.Draft && !o.PR:
		return problem.New(problem.Usage, "--draft is for a pull request").WithHint("add --pr")
	case (o.Title != "" || o.Body != "") && !o.PR:
		return problem.New(problem.Usage, "a title and a body are for a pull request").WithHint("add --pr, or give the commit a message with -m")
	case len(o.Body) > MaxBody:
		return problem.New(problem.Usage, "the body has more than %d bytes, and would not fit a pull request", MaxBody)
	case o.Message != "" && strings.TrimSpace(o.Message) == "", o.Title != "" && strings.TrimSpace(o.Title) == "":
		return problem.New(problem.Usage, "the message or the title is empty").WithHint("give one, or leave the flag out")
	case (o.Branch != "" || o.Remote != "") && !o.PR && !o.Push:
		return problem.New(problem.Usage, "--branch and --remote say where to push").
			WithHint("add --pr or --push, or name a local branch to land on with --onto")
	}
	return nil
}

func (l *landing) progress(format string, args ...any) {
	if l.Progress != nil {
		l.Progress(fmt.Sprintf(format, args...))
	}
}

func (l *landing) warn(format string, args ...any) {
	l.result.Warnings = append(l.result.Warnings, fmt.Sprintf(format, args...))
}

// record notes where the work is now, and with it that of the runs which it follows.
func (l *landing) record(how work.How) error {
	r, w := &l.result, l.work
	r.How = how
	if how == work.MergedThere {
		r.How = work.Merged
	}
	chained, err := l.repo.Run(l.ctx, "rev-list", w.From, "--not", w.Start, "--")
	if err != nil {
		return err
	}
	landed := work.Landing{Commit: w.To, How: how, Base: store.Text(r.Base), URL: r.URL}
	if how != work.Merged {
		landed.Remote, landed.Branch = r.Remote, r.Branch
	}
	return l.write(func(tx *store.Tx) error {
		if err := l.recordChain(tx, strings.Fields(chained), landed); err != nil {
			return err
		}
		changed, err := l.noteLanding(tx, landed)
		if err == nil && how == work.PullRequest && !r.Already {
			err = work.NotePushedTo(tx, string(r.URL))
		}
		if err != nil || !changed && r.Already {
			return err
		}
		return tx.Emit(work.EventLanded, w.Owner(), w.EventData(store.Data{"how": r.How, "base": r.Base, "commit": r.Commit, "branch": r.Branch, "url": r.URL}))
	})
}

func (l *landing) noteLanding(tx *store.Tx, landed work.Landing) (changed bool, err error) {
	if l.part != nil {
		return l.noteTasks(tx, landed)
	}
	changed, err = work.NoteLanding(tx, l.work.UUID, landed)
	return changed, errors.Join(err, l.noteCopy(tx, l.work.To))
}

func (l *landing) noteCopy(tx *store.Tx, source string) error {
	if l.result.Commit == "" {
		return nil
	}
	return work.NoteCopy(tx, l.work.Repo, source, l.result.Commit)
}

// recordChain notes that the runs whose tips are among those commits have landed along with this one.
func (l *landing) recordChain(tx *store.Tx, commits []string, landed work.Landing) error {
	if len(commits) == 0 {
		return nil
	}
	earlier, err := store.All(tx, func(r *run.Run) []any { return []any{&r.UUID, &r.Tip} },
		"SELECT uuid, tip FROM runs WHERE repo = ? AND uuid <> ? AND tip IN (SELECT value FROM json_each(?))", l.work.Repo, l.work.UUID, store.JSON(commits))
	for _, r := range earlier {
		landed.Commit = r.Tip
		_, failure := work.NoteLanding(tx, r.UUID, landed)
		err = errors.Join(err, failure, l.noteCopy(tx, r.Tip))
	}
	return err
}

// journal is what a landing remembers for the next one.
type journal struct {
	Candidate *candidate    `json:"candidate,omitzero"`
	Verify    *verification `json:"verify,omitzero"` // while the candidate's is under way
	// The choices of the last push, and every commit that a push was begun with.
	Onto    string   `json:"onto,omitzero"`
	Branch  string   `json:"branch,omitzero"`
	Remote  string   `json:"remote,omitzero"`
	Squash  bool     `json:"squash,omitzero"`
	Message string   `json:"message,omitzero"`
	Body    string   `json:"body,omitzero"`
	Pushed  []string `json:"pushed,omitzero"`
	Issue   string   `json:"issue,omitzero"` // a job's; a run has it in its origin
	Partial bool     `json:"partial,omitzero"`
	// Shared says that someone else has committed to Branch, and Common how the work stood at some of its commits.
	Shared bool              `json:"shared,omitzero"`
	Common map[string]common `json:"common,omitzero"`
	Taken  []taken           `json:"taken,omitzero"`
}

// NoteIssue records the address of the issue that a new job works on, for its pull request to close.
func NoteIssue(st *store.Store, job, address string) error {
	return st.Write(func(tx *store.Tx) error {
		return tx.Do("INSERT INTO land_journals SELECT uuid, repo, ? FROM jobs WHERE uuid = ?", store.JSON(journal{Issue: address}), job)
	})
}

// Forget drops what is kept of the landing of a run or a job that is being removed.
func Forget(tx *store.Tx, uuid string) error {
	return errors.Join(work.Forget(tx, uuid), tx.Do("DELETE FROM land_journals WHERE "+work.OwnedBy, uuid))
}

// readJournals reads the landing's own. A run's tasks share one worktree for verify, so it ends what a killed landing of another has left.
func (l *landing) readJournals() error {
	type row struct {
		key     string
		journal journal
	}
	l.key = work.Key(l.work.UUID, l.work.Task)
	rows, err := store.Get(l.store, func(tx *store.Tx) ([]row, error) {
		return store.All(tx, func(r *row) []any { return []any{&r.key, store.JSON(&r.journal)} },
			"SELECT owner, journal FROM land_journals WHERE "+work.OwnedBy, l.work.UUID)
	})
	for _, r := range rows {
		if r.key == l.key {
			l.journal = r.journal
			continue
		}
		other := *l
		other.key, other.journal = r.key, r.journal
		err = errors.Join(err, other.abandonVerify())
		l.result.Warnings = other.result.Warnings
	}
	return err
}

// save also records what the candidate stands for. Whoever later finds it on a branch knows that the work is there.
func (l *landing) save() error {
	return l.write(func(tx *store.Tx) error {
		c := l.journal.Candidate
		if err := tx.Do("INSERT OR REPLACE INTO land_journals VALUES (?, ?, ?)", l.key, l.work.Repo, store.JSON(l.journal)); err != nil {
			return err
		}
		if c.Picked != nil {
			return work.NotePicked(tx, l.work.Repo, c.Picked, c.Commit)
		}
		return work.NoteCopy(tx, l.work.Repo, c.Source, c.Commit)
	})
}
