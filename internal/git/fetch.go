package git

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// Setting is one of git's, or "".
func (c Checkout) Setting(ctx context.Context, key string) string {
	value, _ := c.Run(ctx, "config", "--get", key) // most are not set
	return value
}

// Remotes lists their names.
func (c Checkout) Remotes(ctx context.Context) ([]string, error) {
	listed, err := c.Run(ctx, "remote")
	return strings.Fields(listed), err
}

// Upstream is the remote that a local branch follows, or else the only one, or else origin, which may not be among them.
func (c Checkout) Upstream(ctx context.Context, branch string, remotes []string) string {
	if tracked := c.Setting(ctx, "branch."+branch+".remote"); slices.Contains(remotes, tracked) {
		return tracked
	}
	if len(remotes) == 1 {
		return remotes[0]
	}
	return "origin"
}

// ErrNoBranch reports that a remote lacks the branch that was asked for.
var ErrNoBranch = errors.New("the remote has no such branch")

// Fetch points ref at a remote's branch as it is now, with the person's credentials, and returns that commit.
func (c Checkout) Fetch(ctx context.Context, remote, branch, ref string) (string, error) {
	for try := 1; ; try++ {
		cmd := c.UserCommand(ctx, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-maintenance",
			"--", remote, "+"+BranchRef(branch)+":"+ref)
		cmd.Env = append(cmd.Env, "LANGUAGE=en")
		_, err := cmd.Bytes()
		switch {
		case err == nil:
			return c.Commit(ctx, ref)
		case strings.Contains(cmd.Warnings, "couldn't find remote ref"):
			return "", ErrNoBranch
		case try == 3 || !strings.Contains(cmd.Warnings, " but expected ") && !strings.Contains(cmd.Warnings, "cannot lock ref"):
			return "", err
		}
		// Another fetch has moved the tracking branch meanwhile.
	}
}

// FetchCommit gets one commit by its id, under no ref.
func (c Checkout) FetchCommit(ctx context.Context, remote, commit string) error {
	if strings.Trim(commit, "0123456789abcdef") != "" || commit == "" {
		return errors.New("that is no commit's id")
	}
	_, err := c.UserCommand(ctx, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-maintenance", "--", remote, commit).Bytes()
	return err
}
