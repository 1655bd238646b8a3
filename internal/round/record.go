package round

import (
	"context"
	"errors"

	"oarlock/internal/forge"
	"oarlock/internal/store"
)

// Record is what is stored of one pull request's rounds.
type Record struct {
	URL    string `json:"-"`
	Number int    `json:"number"` // of the last round that launched an agent
	// Last is the result of the last round that came to an end or failed, for a caller that was killed before it could act on it.
	Last *Result `json:"last,omitzero"`
	// Settled is the fingerprint with which the pull request last had nothing new.
	Settled string `json:"settled,omitzero"`
}

// Load reads the record of some work's pull request, and refuses work that has none.
func Load(st *store.Store, of store.Subject, task string) (*Record, error) {
	return nil, errors.ErrUnsupported
}

// Due reports that Do may find something to do. It asks nobody.
func (r *Record) Due(now forge.Summary) bool { return now.Fingerprint != r.Settled }

// Observe stores how a pull request stands, for the work's delivery. Do does so too.
func Observe(ctx context.Context, st *store.Store, of store.Subject, task string, now forge.Summary) error {
	return errors.ErrUnsupported
}
