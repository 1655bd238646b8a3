package worktree

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/rescue"
	"oarlock/internal/store"
	"oarlock/internal/worktree/omit"
)

// One seal may take only a part of the room for rescue copies, or a build's output would push all others out.
const (
	maxKeptFiles = rescue.MaxCopies / 20
	maxKeptBytes = rescue.MaxTotal / 8
)

// written is files that the work wrote and that no seal holds: one, or those of an ignored folder.
type written struct {
	name  string
	why   omit.Why
	files []string
	bytes int64
}

// HasIgnoredWork reports whether the work has written files that git ignores. It changes nothing.
func (t *Tree) HasIgnoredWork(ctx context.Context) (bool, error) {
	st, err := t.Inside().Status(ctx, git.WithIgnored)
	return len(t.ignoredWork(st, nil)) > 0, err
}

// ignoredWork lists what the work has written among the ignored and the placed files.
func (t *Tree) ignoredWork(st git.Status, cache func(string) bool) (all []written) {
	for _, e := range st.Entries {
		name := strings.TrimSuffix(e.Path, "/")
		if !e.Ignored && !t.isPlaced(name) {
			continue
		}
		w := written{name: e.Path, why: omit.Ignored}
		if t.isPlaced(name) {
			w.why = omit.Placed
		}
		_ = filepath.WalkDir(filepath.Join(t.Root, name), func(full string, entry fs.DirEntry, err error) error {
			file := strings.TrimPrefix(full, t.Root+"/")
			switch {
			case err != nil:
				return nil //nolint:nilerr // what cannot be read cannot be kept either
			case isGenerated(full, entry) || cache != nil && cache(file):
				if entry.IsDir() {
					return fs.SkipDir
				}
			case entry.Type().IsRegular() && (!t.isPlaced(file) || t.writtenSince(file)):
				if info, err := entry.Info(); err == nil {
					w.files, w.bytes = append(w.files, file), w.bytes+info.Size()
				}
			}
			return nil
		})
		if len(w.files) > 0 {
			all = append(all, w)
		}
	}
	return all
}

// isGenerated knows what tools make again by themselves. Naming that after each task would bury the file that matters.
func isGenerated(full string, entry fs.DirEntry) bool {
	switch entry.Name() {
	case "node_modules", "__pycache__", ".gradle", ".next", ".nuxt", ".turbo", ".parcel-cache", ".tox", ".DS_Store":
		return true
	}
	if !entry.IsDir() {
		return path.Ext(full) == ".pyc" || path.Ext(full) == ".tsbuildinfo"
	}
	return slices.ContainsFunc([]string{"CACHEDIR.TAG", "pyvenv.cfg"}, func(mark string) bool {
		_, err := os.Lstat(filepath.Join(full, mark))
		return err == nil
	})
}

// keepFiles makes rescue copies of what the work wrote and the seal leaves out, smallest first, and names it.
func (r *reading) keepFiles() error {
	all := r.tree.ignoredWork(r.status, r.Cache)
	for _, o := range r.omitted {
		if o.Why == omit.Secret || o.Why == omit.Refused {
			all = append(all, written{name: o.What, why: o.Why, files: []string{o.What}})
		}
	}
	slices.SortStableFunc(all, func(a, b written) int { return cmp.Or(len(a.files)-len(b.files), cmp.Compare(a.bytes, b.bytes)) })
	var drafts []*rescue.Draft
	defer func() {
		for _, d := range drafts {
			d.Drop()
		}
	}()
	var room int64 = maxKeptBytes
	for _, w := range all {
		for _, file := range w.files {
			name := file
			if len(w.files) > maxNamed {
				name = w.name
			}
			r.omit(w.why, name)
			if len(drafts) >= maxKeptFiles || room <= 0 {
				r.omit(omit.NotKept, name)
				continue
			}
			d, err := rescue.Read(r.tree.store, r.tree.Repo, filepath.Join(r.tree.Root, file))
			if err != nil {
				return err
			}
			if d == nil || !d.Saved() {
				r.omit(omit.NotKept, file)
				continue
			}
			// The worktree goes, and the checkout is where the person will want the file.
			d.Path = filepath.Join(git.Folder(r.tree.Repo), file)
			drafts, room = append(drafts, d), room-d.Size
		}
	}
	if len(drafts) == 0 {
		return nil
	}
	return r.tree.store.Write(func(tx *store.Tx) error {
		for _, d := range drafts {
			if err := d.Keep(tx, rescue.LeftOut, r.Name); err != nil {
				return err
			}
		}
		return nil
	})
}
