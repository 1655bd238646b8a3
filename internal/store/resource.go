package store

import "errors"

// ResourceKind says how a resource is released. The package that creates a kind declares it.
type ResourceKind string

// Resource is something outside the store that oarlock made and must remove. It is recorded before
// it exists and stays on record until its release is proven.
type Resource struct {
	Kind  ResourceKind `json:"kind"`
	Name  string       `json:"name"`  // unique in its kind: a path, a container's name
	Owner string       `json:"owner"` // the uuid of a job or a run
	Repo  Text         `json:"repo"`
	// Detail is whatever else a release needs, in a form that the kind chooses.
	Detail Text `json:"detail"`
	// Failure is why the last release failed. While it is set, the owner shows cleanupIncomplete.
	Failure Text `json:"failure"`
	Time    Time `json:"time"`
}

const (
	ResourceOwned         EventType = "resource.owned"
	ResourceReleased      EventType = "resource.released"
	ResourceReleaseFailed EventType = "resource.release-failed"
)

// Own records r, or its new owner and detail if it is on record already. That puts it in use again.
func (tx *Tx) Own(r Resource) error {
	err := tx.Do(`INSERT INTO resources (kind, name, owner, repo, detail, time) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET owner = excluded.owner, detail = excluded.detail, failure = NULL`,
		r.Kind, r.Name, r.Owner, r.Repo, r.Detail, tx.Now)
	if err != nil {
		return err
	}
	return tx.emitResource(ResourceOwned, r, nil)
}

// Release calls release, which returns nil only if r is proven gone, and records how that went.
// The error is for the caller to show beside its own result, never in place of it.
func (s *Store) Release(r Resource, release func() error) error {
	failure := release()
	return errors.Join(failure, s.Write(func(tx *Tx) error { return tx.Released(r, failure) }))
}

// Released records the outcome of a release that was tried outside the transaction.
func (tx *Tx) Released(r Resource, failure error) error {
	event, query, args := ResourceReleased, "DELETE FROM resources WHERE kind = ?1 AND name = ?2", []any{r.Kind, r.Name}
	if failure != nil {
		event, query = ResourceReleaseFailed, "UPDATE resources SET failure = ?3 WHERE kind = ?1 AND name = ?2"
		args = append(args, failure.Error())
	}
	if changed, err := tx.Change(query, args...); !changed {
		return err
	}
	return tx.emitResource(event, r, failure)
}

func (tx *Tx) emitResource(event EventType, r Resource, failure error) error {
	owners, err := tx.candidates([]SubjectType{Job, Run}, "uuid = ?", r.Owner)
	if err != nil {
		return err
	}
	about := Subject{UUID: r.Owner, Repo: string(r.Repo)}
	if len(owners) > 0 {
		about = owners[0].Subject
	}
	data := Data{"kind": r.Kind, "resource": r.Name}
	if failure != nil {
		data["failure"] = failure.Error()
	}
	return tx.Emit(event, about, data)
}

// Resources lists what owner has, oldest first.
func (tx *Tx) Resources(owner string) ([]Resource, error) {
	return tx.resources("owner = ?", owner)
}

// Resource returns one record, or nil.
func (tx *Tx) Resource(kind ResourceKind, name string) (*Resource, error) {
	found, err := tx.resources("kind = ? AND name = ?", kind, name)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// AllResources lists what anyone has, oldest first.
func (tx *Tx) AllResources() ([]Resource, error) { return tx.resources("true") }

// Unreleased lists the resources whose release has failed.
func (tx *Tx) Unreleased() ([]Resource, error) { return tx.resources("failure IS NOT NULL") }

func (tx *Tx) resources(where string, args ...any) ([]Resource, error) {
	return All(tx, func(r *Resource) []any {
		return []any{&r.Kind, &r.Name, &r.Owner, &r.Repo, &r.Detail, &r.Failure, &r.Time}
	}, "SELECT kind, name, owner, repo, detail, failure, time FROM resources WHERE "+where+" ORDER BY time", args...)
}

// CleanupIncomplete is an SQL expression for whether a release has failed for the owner in that column.
func CleanupIncomplete(ownerColumn string) string {
	return "EXISTS (SELECT 1 FROM resources WHERE owner = " + ownerColumn + " AND failure IS NOT NULL)"
}
