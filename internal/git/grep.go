package git

import (
	"context"
	"slices"
	"strings"
)

// Containing picks the paths that have one of the texts in any of the commits or trees. The texts appear in no argument.
func (c Checkout) Containing(ctx context.Context, texts, trees, paths []string) (found []string, err error) {
	const perCall = 500
	if len(texts) == 0 {
		return nil, nil
	}
	for someTrees := range slices.Chunk(trees, perCall) {
		for somePaths := range slices.Chunk(paths, perCall) {
			listed, err := c.Command(ctx, slices.Concat([]string{"grep", "-z", "-l", "-I", "-F", "-f", "-"}, someTrees, []string{"--"}, somePaths)...).Given(texts, "\n").List()
			if err != nil && !Exited(err, 1) {
				return nil, err
			}
			for _, entry := range listed {
				_, path, _ := strings.Cut(entry, ":")
				found = append(found, path)
			}
		}
	}
	return found, nil
}

// Occurring picks the texts that some file of a commit has.
func (c Checkout) Occurring(ctx context.Context, texts []string, commit string) ([]string, error) {
	listed, err := c.Command(ctx, "grep", "-h", "-o", "-I", "--no-line-number", "--no-column", "--no-color", "-F", "-f", "-", commit, "--").Given(texts, "\n").Text()
	if Exited(err, 1) {
		return nil, nil
	}
	return strings.Split(listed, "\n"), err
}
