package claim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oarlock/internal/agent"
	"oarlock/internal/guard/facts"
	"oarlock/internal/proc"
	"oarlock/internal/rescue"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// A stash, or a commit hook such as lint-staged or pre-commit, takes a holder's changes out of its file for a while.
// The claim must still be there when they come back, and if a hook loses them they must not stay lost.

func present(c Claim) store.Text { return cmp.Or(rescue.Present(c.Absolute()), noFile) }

// setAside picks, of claims on clean files in one checkout, those whose holder's changes are expected back.
func setAside(ctx context.Context, s *store.Store, root string, clean []Claim) []Claim {
	lacking := slices.DeleteFunc(slices.Clone(clean), func(c Claim) bool { return c.sum == "" || present(c) == c.sum })
	if len(lacking) == 0 {
		return nil
	}
	calls, _ := store.Get(s, func(tx *store.Tx) ([]openCall, error) { return liveCalls(holdersIn(tx)) }) // the next use of the store reports a failure
	if slices.ContainsFunc(calls, func(call openCall) bool { return call.commitsIn(root) }) || commitRuns(root) {
		return lacking
	}
	return stashed(ctx, s, root, lacking)
}

func (c openCall) commitsIn(root string) bool {
	return c.commits && (c.root == root || c.headIn(root) != nil)
}

// commitRuns looks for a commit, or a tool for its hooks, among the processes: the person's is in no call.
func commitRuns(root string) bool {
	all, _ := proc.List() // with no list, the claim lapses as git says
	return slices.ContainsFunc(all, func(p proc.Info) bool {
		args := proc.Args(p.ID.PID)
		commits := p.Name == "git" && slices.Contains(args, "commit") || slices.ContainsFunc(args[:min(2, len(args))], func(arg string) bool {
			return slices.Contains([]string{"pre-commit", "lint-staged", "lefthook", "prek"}, filepath.Base(arg))
		})
		return commits && !p.Zombie && checkoutAt(proc.Local().Dir(p.ID.PID)).Root == root
	})
}

// stashed picks the claims whose holder's last version is in one of the newest stashes, and was not committed.
func stashed(ctx context.Context, s *store.Store, root string, claims []Claim) []Claim {
	checkout := checkoutAt(root)
	if !checkout.HasReftable() {
		refs := checkout.Repo
		if checkout.IsPrivate() {
			refs = checkout.GitDir
		}
		info, err := os.Stat(filepath.Join(refs, "logs", "refs", "stash"))
		if err != nil || !slices.ContainsFunc(claims, func(c Claim) bool { return c.Time.Before(info.ModTime().Add(clockSlack)) }) {
			return nil
		}
	}
	out, _ := checkout.Run(ctx, "rev-list", "--walk-reflogs", "--parents", "--max-count=5", "refs/stash", "--") // it fails with no stash
	var revs []string
	for line := range strings.Lines(out) {
		if ids := strings.Fields(line); len(ids) > 2 {
			revs = slices.Concat(revs, ids[:1], ids[3:]) // the third parent has the untracked files
		}
	}
	inStash := rescue.InCommits(ctx, s, checkout, revs, lastVersions(claims))
	repo := facts.New(ctx, Real).Checkout(root)
	claims = slices.DeleteFunc(slices.Clone(claims), func(c Claim) bool {
		if c.sum == noFile && len(revs) > 0 { // a deletion has no content to look for
			return !slices.Contains(repo.Differing(revs[0]+"^.."+revs[0]), c.Absolute())
		}
		return !inStash[c.Path]
	})
	committed := wereCommitted(ctx, s, root, claims)
	return slices.DeleteFunc(claims, func(c Claim) bool { return committed[c.Path] })
}

// clockSlack allows for a file system whose clock is behind the system's by a tick.
const clockSlack = 50 * time.Millisecond

func lastVersions(claims []Claim) map[string]store.Text {
	sums := map[string]store.Text{}
	for _, c := range claims {
		if c.sum != "" && c.sum != noFile {
			sums[c.Path] = c.sum
		}
	}
	return sums
}

// wereCommitted tells, by path, whether HEAD has the holder's last version, or had just before it last moved.
func wereCommitted(ctx context.Context, s *store.Store, root string, claims []Claim) map[string]bool {
	if len(claims) == 0 {
		return nil
	}
	checkout, revs := checkoutAt(root), []string{"HEAD"}
	moves := headMoves(ctx, checkout)
	for _, m := range moves[min(1, len(moves)):min(3, len(moves))] {
		revs = append(revs, m.To)
	}
	return rescue.InCommits(ctx, s, checkout, revs, lastVersions(claims))
}

// EventLost is about the holder of a file that a commit hook has taken back to an earlier version, where to put the
// last one back could lose something else.
const EventLost store.EventType = "claim.lost"

// putBack restores the peers' edits that the hooks of a call's commit have undone, as lint-staged does when it fails.
func putBack(ctx context.Context, s *store.Store, by agent.Agent, call openCall) (notes []string, err error) {
	for _, seen := range call.before {
		if !call.commits || seen.Head == nil {
			continue
		}
		undone, findErr := undoneIn(ctx, s, call, seen.Root)
		if err = errors.Join(err, findErr); len(undone) == 0 {
			continue
		}
		changed := changedIn(ctx, seen.Root, undone)
		moved := facts.New(ctx, Real).Checkout(seen.Root).Differing(seen.Head.To + "..HEAD")
		var paths []string
		for _, c := range undone {
			_, inCommit := slices.BinarySearch(moved, c.Absolute())
			restored, restoreErr := putBackFile(s, by, c, !changed(c.Target) && !inCommit)
			if err = errors.Join(err, restoreErr); restored {
				paths = append(paths, quote(c.Path))
			}
		}
		if len(paths) > 0 {
			notes = append(notes, "A hook of your commit undid a peer's changes to "+text.Some(paths, maxNamed)+". They have been put back.")
		}
	}
	return notes, err
}

// undoneIn lists the peers' claims whose files have lost their last version during a call, with no sign that it will come back.
func undoneIn(ctx context.Context, s *store.Store, call openCall, root string) ([]Claim, error) {
	var held []Holding
	var calls []openCall
	err := s.Read(func(tx *store.Tx) (err error) {
		if held, err = Holdings(tx, checkoutAt(root).Repo, root); err == nil {
			calls, err = liveCalls(holdersIn(tx))
		}
		return err
	})
	var undone []Claim
	shared := sharedFiles{}
	for _, h := range held {
		if h.Form != File || h.Agent == call.agent || !h.Holder.Hooked() || len(h.Pending) > 0 || h.sum == "" || h.stamp == "" {
			continue
		}
		info, gone := os.Lstat(h.Absolute())
		touched := gone != nil || info.ModTime().Add(clockSlack).UnixNano() > call.start
		ownDoing := slices.ContainsFunc(calls, func(other openCall) bool { return other.agent == h.Agent })
		if touched && !ownDoing && present(h.Claim) != h.sum && !shared.hasFile(h.Target) {
			undone = append(undone, h.Claim)
		}
	}
	// Another commit's hook may have set them aside, and could not then put them back.
	if len(undone) == 0 || commitRuns(root) {
		return nil, err
	}
	committed := wereCommitted(ctx, s, root, undone)
	return slices.DeleteFunc(undone, func(c Claim) bool { return committed[c.Path] }), err
}

// putBackFile restores the holder's last version if the file is as it was before those edits. wiped says that it is as in HEAD.
func putBackFile(s *store.Store, by agent.Agent, c Claim, wiped bool) (restored bool, err error) {
	copies, err := rescue.List(s, c.Absolute())
	last := slices.IndexFunc(copies, func(saved rescue.Copy) bool { return saved.Sum == c.sum })
	if last < 0 {
		return false, err
	}
	now, older := present(c), copies[last+1:]
	from := slices.IndexFunc(older, func(saved rescue.Copy) bool { return saved.Sum == now })
	if !wiped && from < 0 {
		return false, nil // something new is in it, such as a formatter's work
	}
	// An edit that was made while the file was overwritten lacks what has since come back.
	if !wiped && slices.ContainsFunc(older[:from], func(saved rescue.Copy) bool { return saved.Reason == rescue.Overwritten }) {
		return false, s.Write(func(tx *store.Tx) error {
			holder, err := agent.Get(tx, c.Agent)
			return cmp.Or(err, c.emit(tx, EventLost, holder, store.Data{"by": by.Name, "copy": copies[last].ID, "sha256": now}))
		})
	}
	if _, err := rescue.Restore(s, copies[last], by.Subject()); err != nil {
		return false, err
	}
	return true, s.Write(func(tx *store.Tx) error {
		return agent.Tell(tx, c.Agent, fmt.Sprintf("A hook of a commit by %s undid your changes to %s. They have been put back.", describe(by), quote(c.Path)))
	})
}

// Loss is an edit that a commit hook has undone.
type Loss struct {
	Checkout, Path, By string
	Copy               int64 // the rescue copy that has it
	Time               store.Time
	left               store.Text
}

// Losses lists those of an idle agent's that it has not heard of, and whose files are still as the hook left them.
func Losses(s *store.Store, a agent.Agent) ([]Loss, error) {
	if !a.Resting() || !a.HasNews() {
		return nil, nil
	}
	losses, err := store.Get(s, func(tx *store.Tx) ([]Loss, error) {
		return store.All(tx, func(l *Loss) []any { return []any{&l.Checkout, &l.Path, &l.By, &l.Copy, &l.left, &l.Time} }, `
			SELECT data ->> 'checkout', data ->> 'path', data ->> 'by', data ->> 'copy', data ->> 'sha256', time FROM events
			WHERE uuid = ?1 AND type = ?2 AND id > coalesce((SELECT id FROM events WHERE uuid = ?1 AND type = ?3 ORDER BY id DESC LIMIT 1), 0)`,
			a.UUID, EventLost, agent.EventWorking)
	})
	return slices.DeleteFunc(losses, func(l Loss) bool { return rescue.Present(filepath.Join(l.Checkout, l.Path)) != l.left }), err
}
