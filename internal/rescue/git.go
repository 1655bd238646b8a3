package rescue

import (
	"context"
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

// WasCommitted reports whether the content with that sum is what HEAD has for a path in checkout, or had just before it last moved.
func WasCommitted(ctx context.Context, s *store.Store, checkout git.Checkout, path string, sum store.Text) bool {
	blob, err := checkout.Run(ctx, "hash-object", "--path="+path, "--", Copy{Sum: sum}.File(s))
	if err != nil {
		return false
	}
	look := checkout.Command(ctx, "cat-file", "--batch-check=%(objectname)")
	look.Stdin = strings.NewReader("HEAD:" + path + "\nHEAD@{1}:" + path + "\nHEAD@{2}:" + path + "\n")
	out, _ := look.Text() // git stops where the reflog does
	return slices.Contains(strings.Split(out, "\n"), blob)
}
