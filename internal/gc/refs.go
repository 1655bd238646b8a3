package gc

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/store"
)

// refsKind is the refs and the branch of a job or a run whose record has gone. Its name is the start of the refs.
const refsKind store.ResourceKind = "refs"

// branch is where oarlock has left a piece of work. It is zero for a job with no worktree.
type branch struct {
	Name  string `json:"branch"`
	Tip   string `json:"tip"`
	owner string // its uuid, while its record is there
}

func (w *owner) branch() branch {
	if made := w.work(); made != nil {
		return branch{made.Branch, made.To, w.UUID}
	}
	return branch{}
}

func (w *owner) refs() *store.Resource {
	b := w.branch()
	if b.Name == "" || !exists(w.Repo) {
		return nil
	}
	detail, _ := json.Marshal(b)
	return &store.Resource{Kind: refsKind, Name: git.RefsOf(w.UUID), Owner: w.UUID, Repo: store.Text(w.Repo), Detail: store.Text(detail)}
}

// ownBranches leaves out each branch that the person has moved or checked out, since that makes it theirs.
func (c *collector) ownBranches(repo git.Checkout, branches ...branch) (own []branch, err error) {
	if len(branches) == 0 {
		return nil, nil
	}
	var names []string
	for _, b := range branches {
		names = append(names, b.Name)
	}
	found, err := repo.FindBranches(c.ctx, names...)
	if err != nil {
		return nil, err
	}
	err = c.store.Read(func(tx *store.Tx) error {
		for _, b := range branches {
			// After a kill, the branch may be that of a later run of the same name.
			heirs, err := store.Column[string](tx, "SELECT uuid FROM runs WHERE name = ? AND repo = ? AND uuid <> ?",
				strings.TrimPrefix(b.Name, git.BranchPrefix), repo.Repo, b.owner)
			if err != nil {
				return err
			}
			if len(heirs) == 0 && found[b.Name].Commit == b.Tip && found[b.Name].CheckedOut == "" && !slices.Contains(own, b) {
				own = append(own, b)
			}
		}
		return nil
	})
	return own, err
}

// refBatch is how many owners' refs go at once. For each deletion git reads every worktree, and rewrites packed-refs.
const refBatch = 256

// releaseRefs releases the refs that are due. A failure stays on record.
func (c *collector) releaseRefs() {
	byRepo := map[string][]store.Resource{}
	for _, r := range c.dueRefs {
		byRepo[string(r.Repo)] = append(byRepo[string(r.Repo)], r)
	}
	c.dueRefs = nil
	for repo, due := range byRepo {
		for batch := range slices.Chunk(due, refBatch) {
			failure := c.deleteRefs(repo, batch...)
			for _, r := range batch {
				if c.ctx.Err() != nil {
					return // the next collection continues
				}
				_ = c.store.Release(r, func() error {
					if failure != nil && len(batch) > 1 {
						return c.deleteRefs(repo, r) // one that is locked keeps no other
					}
					return failure
				})
			}
		}
	}
}

func (c *collector) deleteRefs(repo string, resources ...store.Resource) error {
	if !exists(repo) {
		return nil
	}
	var prefixes []string
	var branches []branch
	for _, r := range resources {
		var b branch
		if err := json.Unmarshal([]byte(r.Detail), &b); err != nil {
			return err
		}
		prefixes = append(prefixes, r.Name)
		if b.Name != "" {
			branches = append(branches, b)
		}
	}
	refs, err := git.Bare(repo).Refs(c.ctx, prefixes...)
	branches, failure := c.ownBranches(git.Bare(repo), branches...)
	for _, b := range branches {
		refs = append(refs, git.Ref{Name: git.BranchRef(b.Name), Commit: b.Tip})
	}
	if err := errors.Join(err, failure); err != nil {
		return err
	}
	return git.Bare(repo).DeleteRefs(c.ctx, refs...)
}
