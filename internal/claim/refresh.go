package claim

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"oarlock/internal/agent"
	"oarlock/internal/git"
	"oarlock/internal/store"
)

// changes is what git said of claimed files, by each claim's version.
type changes map[int64]bool

// maxPathspecs is where it becomes quicker to have git look at the whole checkout.
const maxPathspecs = 200

// askGit asks git about the files of claims, once for each checkout.
func askGit(ctx context.Context, s *store.Store, known changes, claims []Claim) {
	byRoot := map[string][]Claim{}
	for _, c := range claims {
		byRoot[c.Root] = append(byRoot[c.Root], c)
	}
	for root, claims := range byRoot {
		changed := changedIn(ctx, root, claims)
		var clean []Claim
		for _, c := range claims {
			known[c.version] = changed(c.Target)
			if !known[c.version] && c.State == Held {
				clean = append(clean, c)
			}
		}
		for _, c := range setAside(ctx, s, root, clean) {
			known[c.version] = true
		}
	}
}

// changedIn answers for the files of claims in one checkout. When git cannot say, they count as changed.
func changedIn(ctx context.Context, root string, claims []Claim) func(Target) bool {
	checkout, ok := git.At(root)
	if !ok {
		return exists
	}
	args := []string{git.WithIgnored, "--"}
	if len(claims) <= maxPathspecs {
		for _, c := range claims {
			args = append(args, c.Path)
		}
	}
	st, err := checkout.Status(ctx, args...)
	listed := map[string]bool{}
	for _, e := range st.Entries {
		listed[e.Path] = true
	}
	return func(t Target) bool {
		if err != nil || listed[t.Path] {
			return true
		}
		// Git lists an ignored folder in place of what is in it.
		for dir := path.Dir(t.Path); dir != "."; dir = path.Dir(dir) {
			if listed[dir+"/"] {
				return exists(t)
			}
		}
		return t.key != t.Path && slices.ContainsFunc(st.Entries, func(e git.Entry) bool { return strings.ToLower(e.Path) == t.key })
	}
}

func exists(t Target) bool {
	_, err := os.Lstat(t.Absolute())
	return !errors.Is(err, os.ErrNotExist)
}

const lapsing = "form = 'file' AND NOT explicit AND pending IS NULL"

// Refresh releases the claims whose files git shows no change to, in one repository or, for nil, in all.
// Call it before listing claims.
func Refresh(ctx context.Context, s *store.Store, repo *string) error {
	return refresh(ctx, s, "(?1 IS NULL OR repo = ?1)", repo)
}

// RefreshFor is Refresh for the claims of some agents.
func RefreshFor(ctx context.Context, s *store.Store, uuids ...string) error {
	return refresh(ctx, s, "agent IN (SELECT value FROM json_each(?))", store.JSON(uuids))
}

func refresh(ctx context.Context, s *store.Store, where string, arg any) error {
	// A file may be clean because a peer's script has just wiped it, and that is noticed only while the claim stands.
	if _, err := review(ctx, s, agent.Agent{}, lapsing+" AND "+where, arg); err != nil {
		return err
	}
	claims, err := store.Get(s, func(tx *store.Tx) ([]Claim, error) { return selectAll(tx, lapsing+" AND "+where, arg) })
	if err != nil {
		return err
	}
	known := changes{}
	askGit(ctx, s, known, claims)
	claims = slices.DeleteFunc(claims, func(c Claim) bool { return known[c.version] })
	if len(claims) == 0 {
		return nil
	}
	return s.Write(func(tx *store.Tx) error { return removeAll(tx, claims, Unchanged) })
}

func removeAll(tx *store.Tx, claims []Claim, reason Reason) error {
	for _, c := range claims {
		if err := c.remove(tx, reason); err != nil {
			return err
		}
	}
	return nil
}

func pendingOf(tx *store.Tx, uuid string, over func(Edit) bool) ([]Claim, error) {
	claims, err := selectAll(tx, "agent = ? AND pending IS NOT NULL", uuid)
	return slices.DeleteFunc(claims, func(c Claim) bool { return !slices.ContainsFunc(c.Pending, over) }), err
}

// Finish records that the edits and shell calls which over picks are no longer under way. It writes only if there are any.
func Finish(ctx context.Context, s *store.Store, uuid string, over func(Edit) bool) error {
	var claims []Claim
	var calls []openCall
	find := func(tx *store.Tx) (err error) {
		if claims, err = pendingOf(tx, uuid, over); err == nil {
			calls, err = callsOf(tx, uuid, over)
		}
		return err
	}
	if err := s.Read(find); err != nil || len(claims)+len(calls) == 0 {
		return err
	}
	err := s.Write(func(tx *store.Tx) error {
		err := find(tx)
		for _, c := range claims {
			// The edit may have been made all the same, so what is found in the file next is nobody's fault.
			c.Pending, c.stamp = slices.DeleteFunc(c.Pending, over), ""
			err = errors.Join(err, c.update(tx))
		}
		for _, call := range calls {
			err = errors.Join(err, call.remove(tx))
		}
		return err
	})
	if err == nil && len(claims) > 0 { // with no result there was no rescue copy either
		_, err = review(ctx, s, agent.Agent{}, "agent = ? AND form = 'file' AND stamp = ''", uuid)
	}
	return err
}
