package run

import (
	"context"

	"oarlock/internal/git"
)

// FetchBase is PlanLoader.Fetch for a run that has no plan file. With no base it takes the remote's default branch.
func FetchBase(ctx context.Context, repo git.Checkout, base string) (*Fetched, error) {
	return fetchBase(ctx, repo, base, "")
}
