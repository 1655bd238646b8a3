package land

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/internal/failpoint"
	"oarlock/internal/git"
)

// load reads what a landing that failed or was killed has left, if anything.
func (u *update) load() error {
	record, err := os.ReadFile(u.recordFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := json.Unmarshal(record, u); err != nil {
		return fmt.Errorf("read %s: %w", u.recordFile(), err)
	}
	// The checkout may have been moved or removed since.
	if found, _ := git.At(u.Checkout.Root); found != u.Checkout {
		u.Checkout, u.Swaps = git.Checkout{}, nil
	}
	return nil
}

// finish ends an update, however far it came: each swap that HEAD does not have by now is undone. It may be
// repeated. It returns the files that someone has edited since they were swapped, which stay as they are.
func (u *update) finish(ctx context.Context) (edited []string, err error) {
	if len(u.Swaps) > 0 {
		edited, err = u.undo(context.WithoutCancel(ctx))
	}
	if err = errors.Join(err, u.unlockIndex()); err != nil {
		return nil, err
	}
	// The record goes first: without the files beside it, it would tell another story.
	if err := os.RemoveAll(u.recordFile()); err != nil {
		return nil, err
	}
	return edited, os.RemoveAll(u.dir)
}

func (u *update) undo(ctx context.Context) (edited []string, err error) {
	head, err := u.entries(ctx, 2, "ls-tree", "-r", "-z", "HEAD", "--")
	if err != nil {
		return nil, err
	}
	index, err := u.entries(ctx, 1, "ls-files", "-z", "--stage")
	if err != nil {
		return nil, err
	}
	var staged []string
	for i, s := range slices.Backward(u.Swaps) {
		name := string(s.Path)
		if head[name] != s.Old {
			if head[name] == "" {
				u.prune(name, strings.Count(name, "/"))
			}
			continue
		}
		if index[name] == s.New {
			staged = append(staged, name)
		}
		isEdited, failure := u.putBack(i)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
		}
		if isEdited {
			edited = append(edited, name)
		}
		failpoint.Hit("land.put-back")
	}
	slices.Sort(edited)
	return edited, errors.Join(err, u.unstage(ctx, staged))
}

// putBack undoes one swap, unless what is at its path is neither the update's own file nor the gap before it.
func (u *update) putBack(i int) (edited bool, err error) {
	s := u.Swaps[i]
	name, live := string(s.Path), u.live(s)
	_ = os.Remove(inTransit(live))
	placed := s.Written != "" && !exists(u.staged(s))
	now, err := fingerprint(live)
	if err != nil {
		return false, err
	}
	ours := s.Written != "" && now == s.Written
	switch {
	case !s.Old.isFile():
		if ours && placed {
			err = os.Remove(live)
		}
		if s.Old.isSubmodule() && placed && err == nil {
			return false, makeFolders(u.Checkout.Root, name)
		}
		if s.Old == "" && (s.New.isSubmodule() || !exists(live)) {
			u.prune(name, s.NewFolders)
		}
		return placed && !ours && now != "", err
	case !exists(u.kept(i)):
		return false, nil
	case ours:
		// From another disk the old file needs the room that the new one takes.
		if err := move(live, u.staged(s)); err != nil {
			return false, err
		}
	case placed || now != "":
		return true, nil
	default:
		if err := makeWay(u.Checkout.Root, name); errors.Is(err, errInTheWay) {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	return false, move(u.kept(i), live)
}

// prune removes an empty folder at name, and so many of those above it as are empty then.
func (u *update) prune(name string, levels int) {
	for range levels + 1 {
		if dir := filepath.Join(u.Checkout.Root, name); isFolder(dir) && os.Remove(dir) != nil {
			return
		}
		name = path.Dir(name)
	}
}
