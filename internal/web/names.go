package web

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"oarlock/internal/git"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// repoNames calls each repository by its folder, with as many of the folders above as tell it from the others on record.
type repoNames struct {
	store *store.Store

	mu    sync.Mutex
	event int64 // the newest when repos was read
	repos []string
	names map[string]string
}

// update takes in new repositories. If the store cannot be read, the page itself says so.
func (n *repoNames) update() {
	n.mu.Lock()
	defer n.mu.Unlock()
	_ = n.store.Read(func(tx *store.Tx) error {
		event, err := tx.LastEvent()
		if err == nil && event != n.event {
			n.repos, err = tx.Repos()
			n.event, n.names = event, nil
		}
		return err
	})
}

func (n *repoNames) name(of any) string {
	repo := fmt.Sprint(of)
	if repo == "" {
		return "no repository"
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.names == nil {
		n.names = make(map[string]string)
	}
	if n.names[repo] == "" {
		above, name := filepath.Dir(git.Folder(repo)), filepath.Base(git.Folder(repo))
		shared := func(other string) bool { return other != repo && strings.HasSuffix(git.Folder(other), "/"+name) }
		for above != filepath.Dir(above) && slices.ContainsFunc(n.repos, shared) {
			above, name = filepath.Dir(above), filepath.Join(filepath.Base(above), name)
		}
		n.names[repo] = name
	}
	return n.names[repo]
}

// shortLabels gives each id a label of its own, of at most room letters. Ids that differ only where text.Shorten cuts
// keep the place at which they part, and if that is not enough they are numbered.
func shortLabels(ids []string, room int) map[string]string {
	labels := make(map[string]string, len(ids))
	alike := func() map[string][]string {
		groups := make(map[string][]string)
		for _, id := range ids {
			groups[labels[id]] = append(groups[labels[id]], id)
		}
		return groups
	}
	for _, id := range ids {
		labels[id] = text.Shorten(id, room)
	}
	for _, group := range alike() {
		if len(group) == 1 {
			continue
		}
		shared := len(group[0])
		for _, id := range group {
			shared = min(shared, commonPrefix([]byte(group[0]), []byte(id)))
		}
		for _, id := range group {
			head := []rune(id)[:room/4] // an ellipsis is as wide as two letters
			rest := []rune(strings.ToValidUTF8(id[max(shared-2, 0):], ""))
			labels[id] = string(head) + "…" + string(rest[:min(len(rest), room-len(head)-4)]) + "…"
		}
	}
	for label, group := range alike() {
		for i, id := range group {
			if number := fmt.Sprint(" #", i+1); len(group) > 1 {
				labels[id] = text.Shorten(label, room-len(number)) + number
			}
		}
	}
	return labels
}
