package claim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"oarlock/internal/agent"
	"oarlock/internal/guard"
	"oarlock/internal/guard/facts"
	"oarlock/internal/rescue"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// What one command may add to the rescue copies, so that it neither pushes all others out nor outlasts its hook.
const (
	maxLosses    = rescue.MaxCopies / 4
	maxLossBytes = rescue.MaxTotal / 4
	maxLossTime  = 10 * time.Second
)

// saveLosses copies what a command is about to destroy, and tells the agent of what was not its own or could not be saved.
func saveLosses(ctx context.Context, s *store.Store, by agent.Agent, losses []guard.Loss, m *facts.Machine) (notes []string, err error) {
	return save(s, by, losses, func(loss guard.Loss) (*rescue.Draft, error) { return draftLoss(ctx, s, loss, m) })
}

// saveReplaced is saveLosses for the files that an edit has just claimed.
func saveReplaced(s *store.Store, by agent.Agent, claims []Claim) (notes []string, err error) {
	var losses []guard.Loss
	repos := map[string]string{}
	for _, c := range claims {
		losses, repos[c.Absolute()] = append(losses, guard.Loss{Path: c.Absolute()}), c.Repo
	}
	return save(s, by, losses, func(loss guard.Loss) (*rescue.Draft, error) { return rescue.Read(s, repos[loss.Path], loss.Path) })
}

func save(s *store.Store, by agent.Agent, losses []guard.Loss, read func(guard.Loss) (*rescue.Draft, error)) (notes []string, err error) {
	var drafts []*rescue.Draft
	var unsaved []string
	var bytes int64
	began := time.Now()
	for i, loss := range losses {
		if i >= maxLosses || bytes > maxLossBytes || time.Since(began) > maxLossTime {
			unsaved = append(unsaved, quote(loss.Path))
			continue
		}
		draft, draftErr := read(loss)
		err = errors.Join(err, draftErr)
		if draft == nil {
			continue
		}
		defer draft.Drop()
		drafts = append(drafts, draft)
		if draft.Saved() {
			bytes += draft.Size
		} else {
			unsaved = append(unsaved, quote(loss.Path))
		}
	}
	if len(unsaved) > 0 {
		notes = append(notes, fmt.Sprintf("Some of what this discards is too large, or too many files, for rescue copies: %s.",
			text.Some(unsaved, maxNamed)))
	}
	if len(drafts) == 0 {
		return notes, err
	}
	keepErr := s.Write(func(tx *store.Tx) (err error) {
		for _, draft := range drafts {
			err = errors.Join(err, draft.Keep(tx, rescue.Discarded, by.Name))
		}
		return err
	})
	if errors.Is(keepErr, store.ErrBusy) {
		notes = append(notes, "The store is busy, so what this discards has no rescue copy.")
	}
	return notes, errors.Join(err, keepErr)
}

func draftLoss(ctx context.Context, s *store.Store, loss guard.Loss, m *facts.Machine) (*rescue.Draft, error) {
	checkout := m.Checkout(loss.Repo.Root())
	if loss.Object == "" {
		return rescue.Read(s, checkout.Repo, loss.Path)
	}
	content, err := checkout.Command(ctx, "cat-file", "blob", loss.Object).Bytes()
	if err != nil {
		return nil, nil //nolint:nilerr // that stash or index has no such file
	}
	return rescue.New(s, checkout.Repo, loss.Path, content, 0o644)
}
