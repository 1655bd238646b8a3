package claim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"oarlock/internal/agent"
	"oarlock/internal/git"
	"oarlock/internal/rescue"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// A review notices what the guard cannot see. It compares held files with how they were last seen, before and after
// every shell call that may change one. So a change that it finds was made since the last such call began, and it goes
// to the call that began last of those still under way.

// noFile is the stamp of a path with nothing at it.
const noFile = "-"

// stampOf changes whenever a file does.
func stampOf(path string) string {
	info, err := os.Lstat(path)
	if err != nil {
		return noFile
	}
	return strconv.FormatInt(info.ModTime().UnixNano(), 36) + " " + strconv.FormatInt(info.Size(), 36)
}

// look is a held file as it is now.
type look struct {
	stamp string
	draft *rescue.Draft // nil if there is no file
}

// lookAt takes the stamp first, so that a write in between shows as a change next time.
func lookAt(s *store.Store, t Target) (l look, err error) {
	l.stamp = stampOf(t.Absolute())
	l.draft, err = rescue.Read(s, t.Repo, t.Absolute())
	return l, err
}

func (l look) sum() store.Text {
	if l.draft == nil {
		return noFile
	}
	return l.draft.Sum
}

// checkoutAt is the zero Checkout outside any.
func checkoutAt(dir string) git.Checkout {
	if dir == "" {
		return git.Checkout{}
	}
	checkout, _ := checkoutOf(realPath(dir))
	return checkout
}

// reviewCheckout reviews the files that are held in a checkout, and the caller's own wherever they are.
func reviewCheckout(ctx context.Context, s *store.Store, by agent.Agent, c git.Checkout) ([]string, error) {
	return review(ctx, s, by, "(repo = ? AND form = 'file' AND root = ? OR agent = ? AND form = 'file')", c.Repo, c.Root, by.UUID)
}

// Review looks at the files of an edit that is about to be made, while a change by another can still be told from it.
func Review(ctx context.Context, s *store.Store, by agent.Agent, files []Target) (notes []string, err error) {
	for _, t := range files {
		more, err := review(ctx, s, by, sameRow, Claim{Target: t, Agent: by.UUID}.row()...)
		notes = append(notes, more...)
		if err != nil {
			return notes, err
		}
	}
	return notes, nil
}

// reviewClean takes a last look at claims that are about to lapse, as Refresh does.
func reviewClean(ctx context.Context, s *store.Store, known changes, claims []Claim) error {
	for _, c := range claims {
		if known[c.version] {
			continue
		}
		if _, err := review(ctx, s, agent.Agent{}, sameRow, c.row()...); err != nil && !errors.Is(err, store.ErrBusy) {
			return err
		}
	}
	return nil
}

// finding is a held file whose stamp has changed.
type finding struct {
	Claim
	look
	holder    agent.Agent
	suspects  []agent.Agent // whose calls are under way, the latest first
	committed bool          // what its holder last had is in git, so the claim was over
	inCommit  bool          // the latest of those calls commits
	aside     bool          // what its holder last had is in a stash
}

func review(ctx context.Context, s *store.Store, by agent.Agent, where string, args ...any) ([]string, error) {
	type watched struct {
		root, path, stamp string
		version           int64
	}
	where += " AND state = 'held' AND pending IS NULL"
	all, err := store.Get(s, func(tx *store.Tx) ([]watched, error) {
		return store.All(tx, func(w *watched) []any { return []any{&w.root, &w.path, &w.stamp, &w.version} },
			"SELECT root, path, stamp, version FROM claims WHERE "+where, args...)
	})
	stale := map[int64]bool{}
	for _, w := range all {
		if stampOf(w.root+"/"+w.path) != w.stamp {
			stale[w.version] = true
		}
	}
	if err != nil || len(stale) == 0 {
		return nil, err
	}
	findings, err := store.Get(s, func(tx *store.Tx) ([]finding, error) {
		claims, err := selectAll(tx, where, args...)
		if err != nil {
			return nil, err
		}
		return findingsOf(tx, slices.DeleteFunc(claims, func(c Claim) bool { return !stale[c.version] }))
	})
	findings = withoutCommitHooks(by, findings)
	if err != nil || len(findings) == 0 {
		return nil, err
	}
	for i := range findings {
		f := &findings[i]
		if f.look, err = lookAt(s, f.Target); err != nil {
			return nil, err
		}
		defer f.draft.Drop()
	}
	explain(ctx, s, findings)
	var notes []string
	err = s.Write(func(tx *store.Tx) (err error) {
		notes, err = recordFindings(tx, by, findings)
		return err
	})
	return notes, err
}

func findingsOf(tx *store.Tx, claims []Claim) ([]finding, error) {
	holders := holdersIn(tx)
	calls, err := liveCalls(holders)
	if err != nil {
		return nil, err
	}
	var findings []finding
	for _, c := range claims {
		h, err := holders.of(c.Agent)
		if err != nil {
			return nil, err
		}
		f := finding{Claim: c, holder: h.Agent}
		for _, call := range calls {
			if call.root == c.Root || call.agent == c.Agent {
				f.inCommit = f.inCommit || len(f.suspects) == 0 && call.commits
				f.suspects = append(f.suspects, holders.known[call.agent].Agent)
			}
		}
		// The person and a script write without hooks, so any change may be their own.
		if !h.alive || !h.Hooked() {
			f.suspects = nil
		}
		findings = append(findings, f)
	}
	return findings, nil
}

// foreign reports that another agent's command changed what is in the file.
func (f finding) foreign() bool { return len(f.suspects) > 0 && f.suspects[0].UUID != f.Agent }

// withoutCommitHooks leaves for later the changes that may be a hook's, of the holder's own commit or of the person's.
// What is in such a file now must not pass for its holder's last version.
func withoutCommitHooks(by agent.Agent, findings []finding) []finding {
	runs := map[string]bool{}
	return slices.DeleteFunc(findings, func(f finding) bool {
		if f.foreign() || f.Agent == by.UUID || f.Claim.stamp == "" {
			return false
		}
		if _, looked := runs[f.Root]; !looked && len(f.suspects) == 0 {
			runs[f.Root] = commitRuns(f.Root)
		}
		return f.inCommit || runs[f.Root]
	})
}

// explain finds the changes that harm nobody, and asks git about all of a checkout's files at once.
func explain(ctx context.Context, s *store.Store, findings []finding) {
	shared := sharedFiles{}
	foreign, others := map[string][]Claim{}, map[string][]Claim{}
	for i := range findings {
		f := &findings[i]
		same := f.Claim.stamp == "" || f.Claim.sum != "" && f.Claim.sum == f.look.sum()
		switch {
		case same || f.foreign() && shared.hasFile(f.Target):
			if f.foreign() {
				f.suspects = nil
			}
		case !f.Lapses():
		case f.foreign():
			foreign[f.Root] = append(foreign[f.Root], f.Claim)
		default:
			others[f.Root] = append(others[f.Root], f.Claim)
		}
	}
	committed, aside := map[int64]bool{}, map[int64]bool{}
	for root, claims := range foreign {
		paths := wereCommitted(ctx, s, root, claims)
		for _, c := range claims {
			committed[c.version] = paths[c.Path]
		}
	}
	for root, claims := range others {
		if claims = stashed(ctx, s, root, claims); len(claims) > 0 {
			changed := changedIn(ctx, root, claims)
			for _, c := range claims {
				aside[c.version] = !changed(c.Target)
			}
		}
	}
	for i := range findings {
		f := &findings[i]
		f.committed, f.aside = committed[f.version], aside[f.version]
	}
}

// EventOverwritten is about the holder of a file that changed during another agent's command.
const EventOverwritten store.EventType = "claim.overwritten"

func recordFindings(tx *store.Tx, by agent.Agent, findings []finding) (notes []string, err error) {
	reports := map[string][]finding{}
	for _, f := range findings {
		if f.committed {
			err = errors.Join(err, f.remove(tx, Unchanged))
			continue
		}
		sum, reason := f.look.sum(), rescue.Found
		if f.foreign() || f.aside {
			sum = f.Claim.sum // so that putting the holder's version back is no news
		} else if len(f.suspects) > 0 {
			reason = rescue.Edited
		}
		first, changeErr := tx.Change("UPDATE claims SET stamp = ?, sum = ?, version = random() WHERE "+sameRow+" AND version = ?",
			slices.Concat([]any{f.look.stamp, sum}, f.row(), []any{f.version})...)
		switch err = errors.Join(err, changeErr); {
		case !first: // another hook has seen to it
		case f.foreign():
			pair := f.Agent + f.suspects[0].UUID
			reports[pair] = append(reports[pair], f)
			// It may have been the person, and the holder is about to write over it.
			err = errors.Join(err, f.draft.Keep(tx, rescue.Overwritten, f.suspects[0].Name))
			err = errors.Join(err, f.emit(tx, EventOverwritten, f.holder, store.Data{"by": f.suspects[0].Name, "byUuid": f.suspects[0].UUID}))
		default:
			err = errors.Join(err, f.draft.Keep(tx, reason, f.holder.Name))
		}
	}
	for _, pair := range slices.Sorted(maps.Keys(reports)) {
		for uuid, words := range report(reports[pair]) {
			if uuid == by.UUID {
				notes = append(notes, words)
			} else {
				err = errors.Join(err, agent.Tell(tx, uuid, words))
			}
		}
	}
	return notes, err
}

// report words, by uuid, what one agent's command did to one holder's files.
func report(findings []finding) map[string]string {
	f := findings[0]
	culprit := f.suspects[0]
	var paths, others []string
	for _, each := range findings {
		path := quote(each.Path)
		if each.look.stamp == noFile {
			path += " (deleted)"
		}
		paths = append(paths, path)
	}
	for _, a := range f.suspects[1:] {
		if a.UUID != culprit.UUID && !slices.Contains(others, a.Name) {
			others = append(others, a.Name)
		}
	}
	doubt := ""
	if len(others) > 0 {
		doubt = " An earlier command of " + text.Some(others, maxNamed) + " was running too."
	}
	files, restore := text.Some(paths, maxNamed), text.Shell("oarlock", "rescue", "--restore", f.Absolute())
	if len(findings) > 1 {
		restore += " (and so for each)"
	}
	return map[string]string{
		f.Agent: fmt.Sprintf("%s, which you hold, changed while %s ran a shell command.%s Read it again before you continue. "+
			"To get back your last version: %s", files, describe(culprit), doubt, restore),
		culprit.UUID: strings.Join([]string{
			fmt.Sprintf("%s, held by %s, changed while your shell command ran.%s", files, describe(f.holder), doubt),
			"They are being told. Run formatters and scripts on your own files only. To put their last version back:", restore,
		}, " "),
	}
}
