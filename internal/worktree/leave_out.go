package worktree

import (
	"crypto/sha1" //nolint:gosec // git's name for a file
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/worktree/omit"
)

// leaveOut takes what must not land back out of the files, also if the work has staged or committed it.
func (r *reading) leaveOut() error {
	changes, err := r.git.Changes(r.ctx, r.from, r.files)
	if err != nil {
		return err
	}
	leaking, err := r.withSecretLines(changes, r.files)
	if err != nil {
		return err
	}
	var undo []string
	for _, c := range changes {
		why, err := r.forbids(c, true)
		if why == "" && slices.Contains(leaking, c.Path) {
			why = omit.Secret
		}
		if why == omit.Unpublished {
			r.unsealable = append(r.unsealable, c.Path)
		}
		switch {
		case err != nil:
			return err
		case why != "":
			undo = append(undo, fmt.Sprintf("%s %s\t%s", c.OldMode, c.OldBlob, c.Path))
		case c.Mode == git.SubmoduleMode || c.OldMode == git.SubmoduleMode:
			r.unsealable = append(r.unsealable, c.Path)
			fallthrough
		default:
			r.changes = append(r.changes, c)
		}
		// What was placed is named only if the work wrote to it, which keepFiles finds out.
		if why != "" && why != omit.Placed {
			r.omit(why, c.Path)
		}
	}
	if len(undo) == 0 {
		return nil
	}
	if r.behind != "" {
		r.unfinished = movedElsewhere
		return nil
	}
	if _, err := r.git.Command(r.ctx, "update-index", "-z", "--index-info").Given(undo, "\x00").Bytes(); err != nil {
		return err
	}
	r.files, err = r.git.Run(r.ctx, "write-tree")
	return err
}

// forbids says why a version of a file must be in no commit that lands, or gives "". onDisk says that it is the one in the tree.
func (r *reading) forbids(c git.Change, onDisk bool) (omit.Why, error) {
	switch {
	case c.Deleted():
		return "", nil
	case c.Mode == git.SubmoduleMode:
		if inner, ok := git.At(filepath.Join(r.tree.Root, c.Path)); ok {
			// A commit that the clone lacks was not made there.
			if has, err := inner.Run(r.ctx, "for-each-ref", "--count=1", "--contains", c.NewBlob, "refs/remotes/", "refs/tags/"); err == nil && has == "" {
				return omit.Unpublished, nil
			}
		}
		return "", nil
	case r.tree.isPlaced(c.Path):
		return omit.Placed, nil
	case c.Mode == git.LinkMode:
		target, err := r.git.Run(r.ctx, "cat-file", "blob", c.NewBlob)
		if err != nil || !r.tree.leadsBack(c.Path, target) {
			return "", err
		}
		return omit.Link, nil
	}
	secrets := r.secrets()
	if len(secrets) == 0 {
		return "", nil
	}
	blob := c.NewBlob
	if onDisk && !secrets[shortID(blob)] {
		// A filter, or a rule for line endings, gives the same bytes another name.
		blob = blobID(filepath.Join(r.tree.Root, c.Path), len(blob))
	}
	if !secrets[shortID(blob)] {
		return "", nil
	}
	if public, err := r.startHas(blob, c.NewBlob); err != nil || public {
		return "", err
	}
	return omit.Secret, nil
}

// startHas reports whether a file of the commit that the work began at has one of those contents.
func (r *reading) startHas(blobs ...string) (bool, error) {
	if r.startBlobs == nil {
		listed, err := r.git.List(r.ctx, "ls-tree", "-r", "-z", "--object-only", r.from)
		if err != nil {
			return false, err
		}
		r.startBlobs = slices.Sorted(slices.Values(listed))
	}
	return slices.ContainsFunc(blobs, func(blob string) bool {
		_, found := slices.BinarySearch(r.startBlobs, blob)
		return found
	}), nil
}

// secrets are the contents of the copied files and of the setup's secrets, as they were placed and as they are now.
func (r *reading) secrets() map[string]bool {
	if r.secretIDs == nil {
		r.secretIDs = make(map[string]bool)
		untouched := func(path string) bool { return !r.tree.writtenSince(path) }
		written := slices.Concat(slices.DeleteFunc(slices.Clone(r.tree.Copied), untouched), r.tree.withSecrets(slices.DeleteFunc(slices.Clone(r.tree.Made), untouched)))
		for _, id := range slices.Concat(r.tree.Contents, r.tree.contentsOf(written)) {
			r.secretIDs[id] = true
		}
	}
	return r.secretIDs
}

// leadsBack reports whether a link leads out of the tree and into the repository's checkouts or oarlock's home.
// Nobody else has those, and in the person's checkout it would replace the very thing that it leads to.
func (t *Tree) leadsBack(link, target string) bool {
	if !filepath.IsAbs(target) {
		if filepath.IsLocal(filepath.Join(filepath.Dir(link), target)) {
			return false
		}
		target = filepath.Join(t.Root, filepath.Dir(link), target)
	}
	// What it names need not exist yet.
	for path := filepath.Clean(target); path != filepath.Dir(path); path = filepath.Dir(path) {
		resolved, err := filepath.EvalSymlinks(path)
		if err != nil {
			continue
		}
		if checkout, ok := git.At(resolved); ok && checkout.Repo == t.Repo || isWithin(t.store.Home, resolved) || isWithin(git.Folder(t.Repo), resolved) {
			return true
		}
	}
	return false
}

func isWithin(dir, path string) bool { return strings.HasPrefix(path+"/", dir+"/") }

// blobID is git's name, of that length, for a file's very bytes. It is "" for what is no file or cannot be read.
func blobID(path string, length int) string {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha1.New() //nolint:gosec // as above
	if length == hex.EncodedLen(sha256.Size) {
		sum = sha256.New()
	}
	fmt.Fprintf(sum, "blob %d\x00", info.Size())
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// shortID keeps the record of many copied files small.
func shortID(blob string) string { return blob[:min(len(blob), 16)] }

func (r *reading) omit(why omit.Why, what string) {
	r.omitted = append(r.omitted, omit.Omission{Why: why, What: what})
}

// omissions joins this seal's to the earlier ones, but for the files that the change has gained since.
func (r *reading) omissions() (all omit.List) {
	inChange, seen, count := make(map[string]bool), make(map[omit.Omission]bool), make(map[omit.Why]int)
	for _, c := range r.changes {
		inChange[c.Path] = !c.Deleted()
	}
	earlier := slices.DeleteFunc(slices.Clone(r.Omitted), func(o omit.Omission) bool { return inChange[o.What] && o.Why != omit.Squashed })
	for _, o := range slices.Concat(earlier, r.omitted) {
		if !seen[o] && count[o.Why] < omit.MaxEach {
			all, seen[o] = append(all, o), true
			count[o.Why]++
		}
	}
	return all
}
