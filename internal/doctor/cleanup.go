package doctor

import (
	"context"
	"errors"

	"oarlock/internal/gc"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

func (r records) checkCleanup(context.Context) (findings []Finding, err error) {
	unreleased, err := store.Get(r.store, (*store.Tx).Unreleased)
	if err != nil {
		return nil, err
	}
	for _, resource := range unreleased {
		findings = append(findings, Cleanup.finds(Problem, "cleanupIncomplete: the %s %s is not released: %s", resource.Kind, resource.Name, resource.Failure).
			fix("remove the cause, and then run: oarlock gc").
			repairedBy(func(ctx context.Context) (string, error) { return "it is released now", r.retry(ctx, resource) }))
	}
	strays, err := gc.Unidentified(r.store)
	if len(strays) > 0 {
		findings = append(findings, Cleanup.finds(Warning, "no record accounts for %s", text.Some(strays, 3)).
			fix("gc leaves what it cannot identify: take what you want from there, and delete it yourself"))
	}
	return findings, err
}

func (r records) retry(ctx context.Context, resource store.Resource) error {
	if err := gc.Retry(ctx, r.store, resource.Owner); err != nil {
		return err
	}
	left, err := store.Get(r.store, func(tx *store.Tx) (*store.Resource, error) { return tx.Resource(resource.Kind, resource.Name) })
	if left != nil && left.Failure != "" {
		return errors.New("the release has failed again")
	}
	return err
}
