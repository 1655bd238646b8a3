package claim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"oarlock/internal/agent"
	"oarlock/internal/guard"
	"oarlock/internal/guard/facts"
	"oarlock/internal/store"
)

// Command is a shell call.
type Command struct {
	Edit
	Script, Dir string
}

// DeniedError reports that a command would touch what is another's.
type DeniedError struct{ *guard.Denial }

func (e DeniedError) Error() string { return e.Message() }

// BeforeCommand judges a shell call, and refuses it with a DeniedError or a *HeldError. For one that may run, it claims the
// files that it visibly writes and saves what it would discard. The notes are for the agent.
func BeforeCommand(ctx context.Context, s *store.Store, by agent.Agent, c Command) (notes []string, err error) {
	m := facts.New(ctx, Real)
	reading := guard.Read(c.Script, c.Dir, m)
	effects := reading.Effects
	if len(effects)+len(reading.Beyond) > 0 {
		bounds, err := boundsOf(s, by)
		if err != nil {
			return nil, err
		}
		if bounds != nil {
			if denial := bounds.Judge(reading, m); denial != nil {
				return nil, DeniedError{denial}
			}
		}
	}
	if len(effects) == 0 && !reading.Unseen {
		return nil, m.Err()
	}
	stakes, err := stakes(ctx, s, by, effects)
	if err != nil {
		return nil, err
	}
	if denial := guard.Judge(effects, c.Dir, m, stakes); denial != nil {
		return nil, errors.Join(DeniedError{denial}, recordDenial(s, by, denial))
	}
	// A step that fails, or finds the store busy, is no reason to leave out the next.
	step := func(more []string, stepErr error) {
		notes = append(notes, more...)
		if !errors.Is(stepErr, store.ErrBusy) {
			err = errors.Join(err, stepErr)
		}
	}
	here := checkoutAt(c.Dir)
	step(reviewCheckout(ctx, s, by, here))
	step(BeforeEdit(ctx, s, by, c.Edit, LocateAll(guard.Written(effects, m))))
	if _, held := errors.AsType[*HeldError](err); held {
		return notes, err
	}
	step(saveLosses(ctx, s, by, guard.Losses(effects, m, stakes.Claims), m))
	step(nil, beginCall(ctx, s, by, c.Edit, here.Root, effects))
	if reading.Partial {
		notes = append(notes, "This command is too large to check to its end. Make sure that it leaves other agents' files alone.")
	}
	return notes, errors.Join(err, m.Err())
}

// stakes reads who has what, as far as the effects could come near it.
func stakes(ctx context.Context, s *store.Store, by agent.Agent, effects []guard.Effect) (guard.Stakes, error) {
	stakes := guard.Stakes{Shared: sharedFiles{}.hasPath}
	if len(effects) == 0 {
		return stakes, nil
	}
	var pids []int
	for _, e := range effects {
		if e.Kind == guard.Signal {
			pids = append(pids, e.Pid)
		}
	}
	if at := slices.IndexFunc(effects, func(e guard.Effect) bool { return e.Kind == guard.Rewrite }); at >= 0 {
		var err error
		if stakes.Commits, err = peersCommits(ctx, s, by, checkoutAt(effects[at].Repo.Root())); err != nil {
			return stakes, err
		}
	}
	removesCheckout := slices.ContainsFunc(effects, mayRemoveCheckout)
	err := s.Read(func(tx *store.Tx) (err error) {
		holders := holdersIn(tx)
		if stakes.Claims, err = claimsNear(holders, by, guard.Reach(effects)); err != nil {
			return err
		}
		if slices.ContainsFunc(effects, func(e guard.Effect) bool { return e.Kind == guard.ApplyStash || e.Kind == guard.DropStash }) {
			if stakes.Stashes, err = stashMakers(holders, by); err != nil {
				return err
			}
		}
		if removesCheckout {
			if stakes.InUse, err = checkoutsInUse(holders, by); err != nil {
				return err
			}
		}
		owners, err := agent.OfProcesses(tx, by, pids)
		stakes.Pids = map[int]guard.Owner{}
		for pid, a := range owners {
			stakes.Pids[pid] = guard.Owner{Name: a.Name, Task: string(a.Task), Job: a.RunByJob()}
		}
		return err
	})
	return stakes, err
}

func mayRemoveCheckout(e guard.Effect) bool {
	if e.Kind != guard.Delete && e.Kind != guard.Move {
		return false
	}
	info, err := os.Lstat(e.Path)
	return err == nil && (info.IsDir() || info.Name() == ".git")
}

func claimsNear(holders holders, by agent.Agent, reached func(path string) bool) ([]guard.Claim, error) {
	held, err := selectAll(holders.tx, "state = 'held'")
	if err != nil {
		return nil, err
	}
	var claims []guard.Claim
	for _, c := range held {
		stake := guard.Claim{Path: c.Absolute(), Own: c.Agent == by.UUID, Lapses: c.Lapses()}
		if c.Form == Glob {
			var base string
			base, stake.Glob = doublestar.SplitPattern(c.Path)
			stake.Path = Target{Root: c.Root, Path: base}.Absolute()
		}
		if !reached(stake.Path) {
			continue
		}
		h, err := holders.of(c.Agent)
		if err != nil {
			return nil, err
		}
		stake.Owner = h.owner()
		if h.alive {
			claims = append(claims, stake)
		}
	}
	return claims, nil
}

func (h holder) owner() guard.Owner {
	return guard.Owner{Name: h.Name, Task: string(h.Task), Person: h.IsPerson()}
}

func stashMakers(holders holders, by agent.Agent) (map[string]guard.Owner, error) {
	type stash struct{ id, agent string }
	stashes, err := store.All(holders.tx, func(s *stash) []any { return []any{&s.id, &s.agent} }, "SELECT id, agent FROM stashes")
	if err != nil {
		return nil, err
	}
	makers := map[string]guard.Owner{}
	for _, s := range stashes {
		switch h, err := holders.of(s.agent); {
		case err != nil:
			return nil, err
		case s.agent == by.UUID:
			makers[s.id] = guard.Owner{}
		case h.alive:
			makers[s.id] = h.owner()
		}
	}
	return makers, nil
}

// recordDenial leaves the command's words out of the event, since they may hold values from the environment.
func recordDenial(s *store.Store, by agent.Agent, denial *guard.Denial) error {
	if by.UUID == "" || len(denial.Conflicts) == 0 || denial.Conflicts[0].Path == "" && denial.Conflicts[0].Pid == 0 {
		return nil
	}
	first := denial.Conflicts[0]
	wanted, isPath := Locate(first.Path)
	data := store.Data{"holder": first.Owner.Name, "shell": strings.TrimSuffix(denial.Effect.Kind.Verb(), " to")}
	return s.Write(func(tx *store.Tx) error {
		if first.Pid != 0 || !isPath {
			data["pid"] = first.Pid
			return tx.Emit(EventDenied, by.Subject(), data)
		}
		// An agent that tried to write the file wants it, as after a denied edit. One that tried to stage it does not.
		if kind := denial.Effect.Kind; kind == guard.Write || kind == guard.Amend {
			v, err := judge(tx, request{by: by, targets: []Target{wanted}, moment: beforeEdit}, changes{}, true)
			if err != nil {
				return err
			}
			if len(v.conflicts) > 0 {
				return v.recordRefusal(tx)
			}
		}
		return wanted.emit(tx, EventDenied, by, data)
	})
}

// AfterCommand takes stock once a shell call is over: it copies the caller's files that changed, and reports a change to a peer's.
func AfterCommand(ctx context.Context, s *store.Store, by agent.Agent, c Command) (notes []string, err error) {
	var call *openCall
	var own []Claim
	err = s.Read(func(tx *store.Tx) (err error) {
		if call, err = findCall(tx, by, c.Edit); err == nil {
			own, err = pendingOf(tx, by.UUID, func(e Edit) bool { return e == c.Edit })
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	written := make([]Target, len(own))
	for i, claim := range own {
		written[i] = claim.Target
	}
	notes, err = AfterEdit(ctx, s, by, c.Edit, written)
	if held, ok := errors.AsType[*HeldError](err); ok { // a claim was forced meanwhile
		notes, err = []string{fmt.Sprintf("Your command changed a peer's work: %s.", held)}, nil
	}
	if call == nil {
		return notes, err
	}
	restored, restoreErr := putBack(ctx, s, by, *call)
	more, reviewErr := reviewCheckout(ctx, s, by, checkoutAt(call.root))
	return slices.Concat(notes, restored, more), errors.Join(err, restoreErr, reviewErr, endCall(ctx, s, *call, c.Script))
}
