package claim

import (
	"errors"
	"fmt"

	"oarlock/internal/agent"
	"oarlock/internal/problem"
	"oarlock/internal/rescue"
	"oarlock/internal/store"
)

// Restore gives a file the content of one of its copies; rescue.Choose says which. The person may always do so.
// In a peer's file an agent may put back only what that peer last had.
func Restore(s *store.Store, by agent.Agent, path string, id int64) (rescue.Restoration, error) {
	chosen, err := rescue.Choose(s, path, id)
	if err != nil {
		return rescue.Restoration{}, err
	}
	file, held, err := holdingsOf(s, path)
	if err != nil {
		return rescue.Restoration{}, err
	}
	for _, h := range held {
		theirs := h.Form == File && h.sum == chosen.Sum && len(h.Pending) == 0 || h.Form != File && chosen.Agent == h.Holder.Name
		if !theirs && !by.MayControl(h.Holder) {
			return rescue.Restoration{}, problem.New(problem.ClaimHeld, "%s, and copy %d is not its last version", Conflict{file, h}, chosen.ID).
				WithHint("leave it to them: oarlock send %s TEXT", h.Holder.Name)
		}
	}
	done, err := rescue.Restore(s, chosen, by.Subject())
	if err != nil || !done.Changed {
		return done, err
	}
	return done, s.Write(func(tx *store.Tx) (err error) {
		for _, h := range held {
			if h.Form == File {
				err = errors.Join(err, tx.Do("UPDATE claims SET stamp = ?, sum = ?, version = random() WHERE "+sameRow,
					append([]any{stampOf(path), chosen.Sum}, h.row()...)...))
			}
			if h.Agent != by.UUID && h.Form == File {
				err = errors.Join(err, agent.Tell(tx, h.Agent,
					fmt.Sprintf("%s, which you hold, was restored from rescue copy %d by %s.", quote(file.Path), chosen.ID, describe(by))))
			}
		}
		return err
	})
}

// holdingsOf lists the live claims on a file. It keeps one whose file is clean, since that may be the very loss.
func holdingsOf(s *store.Store, path string) (file Target, held []Holding, err error) {
	file, ok := Locate(path)
	if !ok {
		return file, nil, nil
	}
	all, err := store.Get(s, func(tx *store.Tx) ([]Holding, error) { return Holdings(tx, file.Repo, file.Root) })
	for _, h := range all {
		if h.Covers(file) {
			held = append(held, h)
		}
	}
	return file, held, err
}
