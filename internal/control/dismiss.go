package control

import (
	"context"

	"oarlock/internal/overview"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// DismissRequest picks needs of the person: those of Names, or with All those of the caller's repository.
type DismissRequest struct {
	Names []string
	All   bool
	Key   string // only the need with this key, or the needs of this kind
	Undo  bool   // put them back; with no names and without All, those that went last
}

// Dismiss takes needs off the person's list.
func (c *Control) Dismiss(ctx context.Context, req DismissRequest) (Result, error) {
	named := len(req.Names) > 0
	if req.All && named || !req.All && !named && !req.Undo {
		return Result{}, problem.New(problem.Usage, "give either names or --all").WithHint("see who needs you with: oarlock status")
	}
	selection := overview.Selection{Key: req.Key, Repo: c.Scope(named)}
	for _, name := range req.Names {
		t, err := c.Resolve(ctx, name)
		if err != nil {
			return Result{}, err
		}
		selection.Subjects = append(selection.Subjects, t.Subject)
	}
	if req.Undo {
		needs, err := overview.Undismiss(ctx, c.Store, selection, !req.All && !named)
		return sayNeeds("restore", "restored", needs), err
	}
	needs, err := overview.Dismiss(ctx, c.Store, selection)
	return sayNeeds("dismiss", "dismissed", needs), err
}

func sayNeeds(verb, done string, needs []overview.Need) Result {
	if len(needs) == 0 {
		return say(map[string]any{done: []any{}}, "there was nothing to %s", verb)
	}
	return say(map[string]any{done: needs}, "%s %s", done, text.Count(len(needs), "item"))
}
