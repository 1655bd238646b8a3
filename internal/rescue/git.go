package rescue

import (
	"bytes"
	"context"
	"crypto/sha1" //nolint:gosec // git names objects by it
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/store"
)

// inGit finds, by id, the copies whose content is on a branch or tag of their repository. When git cannot say, it is not.
func inGit(ctx context.Context, s *store.Store, copies []Copy) map[int64]bool {
	byCheckout := map[git.Checkout][]Copy{}
	for _, c := range copies {
		checkout, err := git.Find(filepath.Dir(c.Path))
		if _, statErr := os.Stat(c.File(s)); err == nil && statErr == nil && c.Saved() {
			byCheckout[checkout] = append(byCheckout[checkout], c)
		}
	}
	found := map[int64]bool{}
	for checkout, copies := range byCheckout {
		var files strings.Builder
		for _, c := range copies {
			files.WriteString(c.File(s) + "\n")
		}
		hash := checkout.Command(ctx, "hash-object", "--no-filters", "--stdin-paths")
		hash.Stdin = strings.NewReader(files.String())
		out, err := hash.Text()
		blobs := strings.Fields(out)
		if err != nil || len(blobs) != len(copies) {
			continue
		}
		// A file's first copy was made before it was committed.
		since := slices.MinFunc(copies, func(a, b Copy) int { return a.Time.Compare(b.Time.Time) }).Time.AddDate(0, 0, -1)
		out, _ = checkout.Run(ctx, "rev-list", "--objects", "--no-object-names", "--branches", "--tags", "--since="+since.Format("2006-01-02"))
		committed := map[string]bool{}
		for id := range strings.FieldsSeq(out) {
			committed[id] = true
		}
		for i, c := range copies {
			found[c.ID] = committed[blobs[i]]
		}
	}
	return found
}

// InCommits tells, by path, whether any of the commits has the content with that sum there. It starts a process for each
// commit, and for a few of the files at most.
func InCommits(ctx context.Context, s *store.Store, checkout git.Checkout, commits []string, sums map[string]store.Text) map[string]bool {
	const maxNamed, maxFiltered = 200, 8
	found, blobs := map[string]bool{}, map[string][]string{}
	if len(sums) == 0 {
		return found
	}
	paths := slices.Sorted(maps.Keys(sums))
	for _, commit := range commits {
		args := []string{"ls-tree", "-r", "-z", commit, "--"}
		if len(paths) <= maxNamed {
			args = append(args, paths...)
		}
		entries, _ := checkout.List(ctx, args...) // a commit that is not there has nothing
		for _, entry := range entries {
			if about, path, _ := strings.Cut(entry, "\t"); sums[path] != "" {
				blobs[path] = append(blobs[path], about[strings.LastIndex(about, " ")+1:])
			}
		}
	}
	filtered := 0
	for _, path := range paths {
		if len(blobs[path]) == 0 {
			continue
		}
		file := Copy{Sum: sums[path]}.File(s)
		content, err := os.ReadFile(file)
		if err != nil {
			continue
		}
		found[path] = isBlob(content, blobs[path]) || isBlob(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), blobs[path])
		if !found[path] && filtered < maxFiltered { // only git can apply a filter, such as LFS's, and to one path at a time
			filtered++
			blob, err := checkout.Run(ctx, "hash-object", "--path="+path, "--", file)
			found[path] = err == nil && slices.Contains(blobs[path], blob)
		}
	}
	return found
}

// isBlob reports whether git's name for content is among ids.
func isBlob(content []byte, ids []string) bool {
	hash := sha256.New()
	if len(ids[0]) == 2*sha1.Size {
		hash = sha1.New() //nolint:gosec // as git does
	}
	fmt.Fprintf(hash, "blob %d\x00%s", len(content), content)
	return slices.Contains(ids, hex.EncodeToString(hash.Sum(nil)))
}
