package backend

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"oarlock/internal/proc"
	"oarlock/internal/store"
)

const (
	// WindowResource is a job's tmux session, with its one window. It is released when the job ends.
	WindowResource store.ResourceKind = "tmux-window"
	// ContainerResource and ImageResource outlast the job's end, since a resume continues in them.
	ContainerResource store.ResourceKind = "container"
	ImageResource     store.ResourceKind = "image"
)

// Owns reports whether Release knows a kind.
func Owns(kind store.ResourceKind) bool {
	return kind == WindowResource || kind == ContainerResource || kind == ImageResource
}

// resource is something that the launch makes. Its detail names the tool that can remove it.
func (l Launch) resource(kind store.ResourceKind, name string) store.Resource {
	detail, _ := json.Marshal(Options{Kind: l.Options.Kind, Tool: l.Options.Tool, Engine: l.Options.Engine})
	return store.Resource{Kind: kind, Name: name, Owner: l.Job.UUID, Repo: store.Text(l.Job.Repo), Detail: store.Text(detail)}
}

func (l Launch) own(kind store.ResourceKind, name string) error {
	return l.Store.Write(func(tx *store.Tx) error { return tx.Own(l.resource(kind, name)) })
}

// Release removes the windows, containers and images among an ended job's resources, which are oldest first.
// One that is not proven gone stays on record, with the failure.
func Release(ctx context.Context, s *store.Store, resources ...store.Resource) (err error) {
	// An image can go only after the containers and the later images that were made from it.
	for _, kind := range []store.ResourceKind{WindowResource, ContainerResource, ImageResource} {
		for _, r := range slices.Backward(resources) {
			if r.Kind == kind {
				err = errors.Join(err, s.Release(r, func() error { return remove(ctx, s, r) }))
			}
		}
	}
	return err
}

func remove(ctx context.Context, s *store.Store, r store.Resource) error {
	var o Options
	if err := json.Unmarshal([]byte(r.Detail), &o); err != nil {
		return err
	}
	switch r.Kind {
	case WindowResource:
		return tmuxServer{proc.Installed(o.Tool), s.Home}.close(ctx, r.Name)
	case ContainerResource:
		return engineOf(o).removeContainer(ctx, r.Name)
	default:
		return engineOf(o).removeImage(ctx, r.Name)
	}
}
