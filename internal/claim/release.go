package claim

import (
	"context"
	"fmt"
	"slices"

	"oarlock/internal/agent"
	"oarlock/internal/problem"
	"oarlock/internal/store"
)

// Release lets go of the caller's claims in targets, or of all its claims if there are none, and lists them.
// A target in which only others hold something is refused. With force their claims go too, if the caller may control them.
func Release(ctx context.Context, s *store.Store, by agent.Agent, targets []Target, force bool) (released []Holding, err error) {
	if force && len(targets) == 0 {
		return nil, problem.New(problem.Usage, "--force needs a path").
			WithHint("name the path, or release all that one agent holds with: oarlock release --as NAME")
	}
	settled := map[string]bool{}
	for _, t := range targets {
		if !settled[t.Repo] {
			settled[t.Repo] = true
			if err := Refresh(ctx, s, &t.Repo); err != nil {
				return nil, err
			}
		}
	}
	err = s.Write(func(tx *store.Tx) (err error) {
		if released, err = toRelease(tx, by, targets, force); err != nil {
			return err
		}
		for _, h := range released {
			if err := h.release(tx, by); err != nil {
				return err
			}
		}
		return nil
	})
	return released, err
}

func toRelease(tx *store.Tx, by agent.Agent, targets []Target, force bool) ([]Holding, error) {
	chosen := []Holding{}
	if len(targets) == 0 {
		claims, err := selectAll(tx, "agent = ?1 AND state = 'held' AND (?1 <> ?2 OR ?3 IN ('', repo))", by.UUID, agent.You, by.Repo)
		for _, c := range claims {
			chosen = append(chosen, Holding{c, by})
		}
		return chosen, err
	}
	byRoot, taken := map[string][]Holding{}, map[int64]bool{}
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

func (h Holding) release(tx *store.Tx, by agent.Agent) error {
	if err := agent.Touch(tx, h.Agent); err != nil {
		return err
	}
	if h.Agent == by.UUID {
		return h.remove(tx, LetGo)
	}
	if err := h.remove(tx, Forced); err != nil {
		return err
	}
	if h.Form == File { // the holder's changes are still in it, and the next to edit it should know
		if err := (Claim{Target: h.Target, Agent: h.Agent, State: Left}).insert(tx); err != nil {
			return err
		}
	}
	return agent.Tell(tx, h.Agent, fmt.Sprintf("Your claim on %s was released by %s. Others may change it now.", quote(h.String()), describe(by)))
}
