package claim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"oarlock/internal/agent"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// Release lets go of the caller's claims in targets, or of all its claims if there are none, and lists them.
// A target in which only others hold something is refused. With force their claims go too, if the caller may control them.
func Release(ctx context.Context, s *store.Store, by agent.Agent, targets []Target, force bool) (released []Holding, err error) {
	if force && len(targets) == 0 {
		return nil, problem.New(problem.Usage, "--force needs a path").
			WithHint("name the path, or release all that one agent holds with: oarlock release --as NAME")
	}
	refreshed := map[string]bool{}
	for _, t := range targets {
		if !refreshed[t.Repo] {
			refreshed[t.Repo] = true
			if err := Refresh(ctx, s, &t.Repo); err != nil {
				return nil, err
			}
		}
	}
	err = s.Write(func(tx *store.Tx) (err error) {
		released, err = toRelease(tx, by, targets, force)
		return cmp.Or(err, releaseAll(tx, by, released))
	})
	return released, err
}

// ReleaseOf takes one claim from its holder, named as the holder's record lists it, or for "" all of them.
// Unlike Release it frees nothing else that the path overlaps.
func ReleaseOf(s *store.Store, by, holder agent.Agent, listed string) (released []Holding, err error) {
	if err := by.CheckControl(holder, "release the claims of"); err != nil {
		return nil, err
	}
	err = s.Write(func(tx *store.Tx) (err error) {
		released, err = heldBy(tx, holder)
		released = slices.DeleteFunc(released, func(h Holding) bool { return listed != "" && listed != holder.ListsAs(h.Root, h.String()) })
		if err == nil && len(released) == 0 {
			err = problem.New(problem.InvalidInput, "%s no longer holds %s", holder.Name, cmp.Or(text.Cap(listed, 200), "anything"))
		}
		return cmp.Or(err, releaseAll(tx, by, released))
	})
	return released, err
}

// heldBy lists an agent's claims everywhere, and the person's in the repository where they are.
func heldBy(tx *store.Tx, a agent.Agent) ([]Holding, error) {
	claims, err := selectAll(tx, "agent = ?1 AND state = 'held' AND (?1 <> ?2 OR ?3 IN ('', repo))", a.UUID, agent.You, a.Repo)
	holdings := make([]Holding, len(claims))
	for i, c := range claims {
		holdings[i] = Holding{c, a}
	}
	return holdings, err
}

func toRelease(tx *store.Tx, by agent.Agent, targets []Target, force bool) ([]Holding, error) {
	if len(targets) == 0 {
		return heldBy(tx, by)
	}
	chosen, byRoot, taken := []Holding{}, map[string][]Holding{}, map[int64]bool{}
	for _, t := range targets {
		if byRoot[t.Root] == nil {
			var err error
			if byRoot[t.Root], err = Holdings(tx, t.Repo, t.Root); err != nil {
				return nil, err
			}
		}
		found, err := releasable(by, t, byRoot[t.Root], force)
		if err != nil {
			return nil, err
		}
		for _, h := range found {
			if !taken[h.version] {
				taken[h.version], chosen = true, append(chosen, h)
			}
		}
	}
	return chosen, nil
}

// releasable picks from a checkout's holdings what releasing t means.
func releasable(by agent.Agent, t Target, holdings []Holding, force bool) ([]Holding, error) {
	var own, wider, others []Holding
	for _, h := range holdings {
		switch {
		case !overlaps(t, h.Target):
		case h.Agent != by.UUID:
			others = append(others, h)
		case t.Covers(h.Target):
			own = append(own, h)
		default:
			wider = append(wider, h)
		}
	}
	if force {
		if at := slices.IndexFunc(others, func(h Holding) bool { return !by.MayControl(h.Holder) }); at >= 0 {
			return nil, problem.New(problem.ClaimHeld, "%s, and %s did not start it", Conflict{t, others[at]}, by.Name).
				WithHint("only the person can force that; ask with: oarlock send %s TEXT", others[at].Holder.Name)
		}
		own = append(own, others...)
	}
	switch {
	case len(own) > 0:
		return own, nil
	case len(others) > 0:
		return nil, problem.New(problem.ClaimHeld, "%s", Conflict{t, others[0]}).
			WithHint("only its holder releases a claim, or the person with --force")
	case len(wider) > 0:
		return nil, problem.New(problem.InvalidInput, "%s is only a part of the claim on %s", quote(t.String()), quote(wider[0].String())).
			WithHint("release that, and claim what is still needed")
	}
	return nil, nil
}

func releaseAll(tx *store.Tx, by agent.Agent, holdings []Holding) (err error) {
	for _, h := range holdings {
		err = errors.Join(err, agent.Touch(tx, h.Agent), h.release(tx, by))
	}
	return err
}

func (h Holding) release(tx *store.Tx, by agent.Agent) error {
	if h.Agent == by.UUID {
		return h.remove(tx, LetGo)
	}
	err := h.remove(tx, Forced)
	if h.Form == File { // the holder's changes are still in it, and the next to edit it should know
		err = errors.Join(err, Claim{Target: h.Target, Agent: h.Agent, State: Left}.insert(tx))
	}
	return errors.Join(err, agent.Tell(tx, h.Agent,
		fmt.Sprintf("Your claim on %s was released by %s. Others may change it now.", quote(h.String()), describe(by))))
}
