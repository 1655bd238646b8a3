// Package intake takes the issues that have a label, each once, to a run with a follower. It only lists and starts:
// from there on each issue's follower does the rest, so stopping an intake stops no work.
package intake

import (
	"context"
	"strings"
	"time"

	"github.com/google/uuid"

	"oarlock/internal/fleet"
	"oarlock/internal/follow"
	"oarlock/internal/forge"
	"oarlock/internal/job"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// Command is the hidden command that an intake's job runs.
const Command = "intake"

// DefaultMaxOpen is how many issues may be open at once unless the person says.
const DefaultMaxOpen = 5

const leastEvery = time.Minute

// Request is what to take, and what to do with it.
type Request struct {
	Label string `json:"label"`
	// Every is the time between two looks. If it is 0, only the issues in First are taken.
	Every   time.Duration  `json:"every,omitzero"`
	First   []string       `json:"first,omitzero"`
	MaxOpen int            `json:"maxOpen"`
	Task    Task           `json:"task"`
	Follow  follow.Options `json:"follow"`
}

// Task is how each issue is worked on.
type Task struct {
	Agent   job.AgentSpec `json:"agent"`
	Proof   string        `json:"proof,omitzero"`
	Base    string        `json:"base,omitzero"`
	Tries   string        `json:"tries,omitzero"`
	Pick    string        `json:"pick,omitzero"`
	Timeout time.Duration `json:"timeout,omitzero"`
}

// Check refuses a request that could not be kept, or that nothing would bound.
func (r Request) Check() error {
	switch {
	case strings.TrimSpace(r.Label) == "":
		return problem.New(problem.Usage, "the label is empty").WithHint("give --label a value")
	case r.MaxOpen < 1:
		return problem.New(problem.Usage, "%d is not a number of issues", r.MaxOpen).WithHint("give --max-open 1 or more")
	case r.Every != 0 && r.Every < leastEvery:
		return problem.New(problem.Usage, "looking every %s would use up the forge's rate limit", text.Duration(r.Every)).WithHint("give --every 1m or more")
	}
	// While config.yaml cannot be read, no agent starts.
	if limits := fleet.ReadLimits(); r.Every != 0 && limits.DailyBudget == 0 && limits.Unreadable == nil {
		return problem.New(problem.Usage, "with --every, nothing would bound what the issues cost").
			WithHint("set dailyBudget in config.yaml, or leave out --every")
	}
	return r.Follow.Check()
}

// Start records a request and starts its job. spec has who starts it and where, and perhaps a name. listed is what has the label now.
func Start(ctx context.Context, st *store.Store, spec job.Spec, r Request, listed []forge.Listed) (*job.Job, error) {
	spec.UUID, spec.Purpose = uuid.NewString(), "take the issues labelled "+r.Label
	if r.Every != 0 {
		spec.Purpose += ", every " + text.Duration(r.Every).String()
	} else {
		for _, issue := range listed {
			r.First = append(r.First, issue.URL)
		}
	}
	if spec.Name == "" {
		spec.Name = plan.Slug("issues-" + strings.ToLower(r.Label))
	}
	err := st.Write(func(tx *store.Tx) error {
		return tx.Do("INSERT INTO intakes VALUES (?, ?, ?)", spec.UUID, spec.Repo, store.JSON(r))
	})
	if err != nil {
		return nil, err
	}
	j, err := follow.StartOwn(ctx, st, spec, Command, false)
	if err != nil {
		_ = st.Write(func(tx *store.Tx) error { // a row without a job does no harm
			return tx.Do("DELETE FROM intakes WHERE job = ?1 AND NOT EXISTS (SELECT 1 FROM jobs WHERE uuid = ?1)", spec.UUID)
		})
	}
	return j, err
}

func readRequest(st *store.Store, job string) (r Request, err error) {
	err = st.Read(func(tx *store.Tx) error {
		return tx.QueryRow("SELECT request FROM intakes WHERE job = ?", job).Scan(store.JSON(&r))
	})
	return r, err
}

// Forget drops the request of a job that is being removed. The issues that it took stay taken.
func Forget(tx *store.Tx, job string) error { return tx.Do("DELETE FROM intakes WHERE job = ?", job) }

// stage is how far the taking of an issue has got.
type stage string

const (
	starting stage = "starting" // it may lack its run or its follower
	started  stage = "started"
	merged   stage = "merged"
)

// taken is an issue on record.
type taken struct {
	url   string
	stage stage
	run   string
}

// unfinished lists the issues of a label that may still count toward MaxOpen.
func unfinished(st *store.Store, repo, label string) ([]taken, error) {
	return store.Get(st, func(tx *store.Tx) ([]taken, error) {
		return store.All(tx, func(t *taken) []any { return []any{&t.url, &t.stage, &t.run} }, `SELECT url, stage, run FROM issues
			WHERE repo = ? AND label = ? AND (stage = ? OR stage = ? AND run IN (SELECT uuid FROM runs)) ORDER BY rowid`, repo, label, starting, started)
	})
}

// isTaken reports an issue that any intake has taken, or that work on record was given with --issue.
func isTaken(st *store.Store, url string) (bool, error) {
	found, err := store.ReadColumn[int](st, `SELECT 1 FROM issues WHERE url = ?1 UNION ALL SELECT 1 FROM runs WHERE site ->> '$.origin.issue' = ?1
		UNION ALL SELECT 1 FROM land_journals WHERE journal ->> 'issue' = ?1`, url)
	return len(found) > 0, err
}

// Untaken counts those of the issues that no work has had.
func Untaken(st *store.Store, listed []forge.Listed) (n int, err error) {
	for _, issue := range listed {
		taken, err := isTaken(st, issue.URL)
		if err != nil {
			return 0, err
		}
		if !taken {
			n++
		}
	}
	return n, nil
}

func (t taken) save(st *store.Store) error {
	return st.Write(func(tx *store.Tx) error {
		return tx.Do("UPDATE issues SET stage = ?, run = ? WHERE url = ?", t.stage, t.run, t.url)
	})
}
