// Package presence shows agents to other machines through a git remote. Only the command does this, never a hook.
package presence

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"oarlock/internal/agent"
	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// Refs is where each machine has one ref, on the remote and in a clone that has fetched.
const Refs = git.OwnRefs + "presence/"

const (
	maxBytes    text.Size = 64 << 10
	maxMachines           = 100
)

// EventFetched tells of one exchange.
const EventFetched store.EventType = "presence.fetched"

// Report is the outcome of one exchange.
type Report struct {
	Remote    string          `json:"remote"`
	Machine   string          `json:"machine"`
	Published int             `json:"published"` // agents
	Machines  []agent.Machine `json:"machines"`  // the others
	Warnings  []string        `json:"warnings"`
}

type exchange struct {
	*Report
	checkout git.Checkout
	own      string // this machine's ref
}

func (x exchange) warn(format string, args ...any) {
	x.Warnings = append(x.Warnings, fmt.Sprintf(format, args...))
}

// Exchange publishes this machine's agents in a repository, and fetches the other machines'. remote may be "" for the usual one.
func Exchange(ctx context.Context, s *store.Store, checkout git.Checkout, remote string) (*Report, error) {
	x := exchange{Report: &Report{Machines: []agent.Machine{}, Warnings: []string{}}, checkout: checkout}
	var err error
	if x.Remote, err = chooseRemote(ctx, checkout, remote); err != nil {
		return nil, err
	}
	if x.Machine, err = os.Hostname(); err != nil {
		return nil, err
	}
	if x.own, err = ownRef(s, checkout.Repo); err != nil {
		return nil, err
	}
	if err := x.publish(ctx, s); err != nil {
		return nil, problem.New(problem.Failed, "cannot publish to %s: %w", x.Remote, err).WithHint("it must let you push to %s", Refs)
	}
	if err := x.fetch(ctx); err != nil {
		return nil, problem.New(problem.Failed, "cannot fetch from %s: %w", x.Remote, err)
	}
	return x.Report, s.Write(x.record)
}

// record replaces what is known of the repository's other machines.
func (x exchange) record(tx *store.Tx) error {
	repo, ids := x.checkout.Repo, []string{}
	for _, m := range x.Machines {
		ids = append(ids, m.ID)
		err := tx.Do(`INSERT INTO presence (repo, id, own, changed, time, machine, agents) VALUES (?1, ?2, 0, ?3, ?4, ?5, ?6)
			ON CONFLICT DO UPDATE SET changed = iif(agents = ?6, changed, ?3), time = ?4, machine = ?5, agents = ?6`,
			repo, m.ID, agent.Stamp(), m.Time, m.Name, store.JSON(m.Agents))
		if err != nil {
			return err
		}
	}
	return errors.Join(
		tx.Do("DELETE FROM presence WHERE repo = ? AND NOT own AND id NOT IN (SELECT value FROM json_each(?))", repo, store.JSON(ids)),
		tx.Emit(EventFetched, store.Subject{Repo: repo}, store.Data{"published": x.Published, "machines": len(x.Machines)}))
}

func chooseRemote(ctx context.Context, checkout git.Checkout, wanted string) (string, error) {
	out, err := checkout.Run(ctx, "remote")
	remotes := strings.Fields(out)
	switch {
	case err != nil:
		return "", err
	case len(remotes) == 0:
		return "", problem.New(problem.Usage, "this repository has no remote to publish to").WithHint("add one with: git remote add origin URL")
	case wanted == "" && len(remotes) == 1:
		return remotes[0], nil
	case wanted == "":
		wanted = "origin"
	}
	if !slices.Contains(remotes, wanted) {
		return "", problem.New(problem.UnknownName, "no remote is named %q", wanted).WithHint("give --remote one of: %s", text.Some(remotes, 10))
	}
	return wanted, nil
}

// ownRef has a random name, since two machines may have one host name.
func ownRef(s *store.Store, repo string) (ref string, err error) {
	err = s.Write(func(tx *store.Tx) error {
		ids, err := store.Column[string](tx, "SELECT id FROM presence WHERE repo = ? AND own", repo)
		if len(ids) == 0 && err == nil {
			ids = []string{strings.ToLower(rand.Text()[:16])}
			err = tx.Do("INSERT INTO presence (repo, id, own, changed) VALUES (?, ?, 1, 0)", repo, ids[0])
		}
		ref = Refs + strings.Join(ids, "")
		return err
	})
	return ref, err
}

// network prepares a git command that may ask for the user's credentials, but runs none of the repository's hooks.
func (x exchange) network(ctx context.Context, args ...string) *git.Cmd {
	return x.checkout.UserCommand(ctx, append([]string{"-c", "core.hooksPath=/dev/null"}, args...)...)
}
