// Package remote moves refs and small files to and from a git remote. It never prompts.
package remote

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// Unreachable is the problem of a remote that does not answer, or refuses.
const Unreachable problem.Code = "remote_unreachable"

const (
	listTimeout     = 10 * time.Second
	transferTimeout = 15 * time.Minute
)

// syncOnce flushes the disk once for all of a command's objects.
const syncOnce = "core.fsyncMethod=batch"

// Remote is a git remote, and the repository on this machine that speaks to it.
type Remote struct {
	URL  string
	Repo git.Checkout
}

// Locate gives the URL that a person means: that of one of the checkout's remotes, a folder, or the URL itself.
func Locate(ctx context.Context, checkout git.Checkout, given string) string {
	from := "."
	if checkout.Repo != "" {
		if named, err := checkout.Run(ctx, "remote", "get-url", "--", given); err == nil {
			given, from = named, git.Folder(checkout.Repo)
		}
	}
	path, _ := filepath.Abs(filepath.Join(from, given)) // on a failure it is "", which does not exist
	if _, err := os.Stat(path); err == nil && !filepath.IsAbs(given) {
		return path
	}
	return given
}

// Public is the URL without the credentials that it may have.
func (r Remote) Public() string {
	u, err := url.Parse(r.URL)
	if err != nil || u.User == nil {
		return r.URL
	}
	u.User = url.User(u.User.Username())
	if u.Scheme != "ssh" {
		u.User = nil // the name may be a token
	}
	return u.String()
}

// Remember is the URL to store. It has no credentials that Recall would find in the repository's settings.
func (r Remote) Remember(ctx context.Context) string {
	if public := r.Public(); public != r.URL && Recall(ctx, r.Repo, public).URL == r.URL {
		return public
	}
	return r.URL
}

// Recall is the remote at a stored URL, with the credentials that one of the repository's remotes has for it now.
func Recall(ctx context.Context, repo git.Checkout, stored string) Remote {
	if strings.Contains(stored, "://") {
		names, _ := repo.Run(ctx, "remote")
		for name := range strings.FieldsSeq(names) {
			if r := (Remote{URL: Locate(ctx, repo, name), Repo: repo}); r.Public() == stored {
				return r
			}
		}
	}
	return Remote{URL: stored, Repo: repo}
}

func (r Remote) run(ctx context.Context, timeout time.Duration, input string, args ...string) (string, error) {
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := r.Repo.Command(bounded, args...)
	cmd.Stdin, cmd.WaitDelay = strings.NewReader(input), time.Second
	out, err := cmd.Text()
	failure, failed := errors.AsType[*git.Error](err)
	switch {
	case !failed:
		return out, err
	case ctx.Err() != nil:
		return out, context.Cause(ctx)
	case bounded.Err() != nil:
		failure.Stderr = "no answer in " + text.Duration(timeout).String()
	}
	// The rest is git's general advice.
	cause, _, _ := strings.Cut(strings.ReplaceAll(failure.Stderr, r.URL, r.Public()), "\nfatal: Could not read from remote")
	failure.Stderr = text.Line(cause, 400)
	return out, problem.New(Unreachable, "cannot use the remote %s: %w", r.Public(), failure).
		WithHint("check that git can fetch from it and push to it without asking for a password")
}

// Refs gives the commits of the remote's refs that match the patterns, by their names.
func (r Remote) Refs(ctx context.Context, patterns ...string) (map[string]string, error) {
	out, err := r.run(ctx, listTimeout, "", slices.Concat([]string{"ls-remote", "--", r.URL}, patterns)...)
	refs := make(map[string]string)
	for line := range strings.Lines(out) {
		commit, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		refs[name] = commit
	}
	return refs, err
}

// Fetch makes the local refs under to what the remote's under from are. Each pattern is the rest of a ref's
// name; only one with a * may match nothing.
func (r Remote) Fetch(ctx context.Context, from, to string, patterns ...string) error {
	var refspecs strings.Builder
	for _, pattern := range patterns {
		refspecs.WriteString("+" + from + pattern + ":" + to + pattern + "\n")
	}
	_, err := r.run(ctx, transferTimeout, refspecs.String(), "-c", syncOnce, "fetch", "--quiet", "--stdin", "--no-tags", "--no-prune",
		"--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc", "--", r.URL)
	return err
}

// Update sets a ref on the remote, or with no To deletes it.
type Update struct {
	Ref, To string
	// Lease, unless nil, is where the ref must be; "" says that it must not exist.
	Lease *string
}

// Push makes all of the updates or none. An error does not prove that it made none.
func (r Remote) Push(ctx context.Context, updates ...Update) error {
	args := []string{"push", "--quiet", "--atomic", "--no-verify", "--no-signed", "--no-follow-tags", "--no-recurse-submodules"}
	var refspecs []string
	for _, u := range updates {
		refspec := u.To + ":" + u.Ref
		if u.Lease == nil {
			refspec = "+" + refspec
		} else {
			args = append(args, "--force-with-lease="+u.Ref+":"+*u.Lease)
		}
		refspecs = append(refspecs, refspec)
	}
	_, err := r.run(ctx, transferTimeout, "", slices.Concat(args, []string{"--", r.URL}, refspecs)...)
	return err
}
