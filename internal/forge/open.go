package forge

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"oarlock/internal/text"
)

// PullRequest is a pull request, or one to open.
type PullRequest struct {
	URL   string
	State State
	Title string
	Body  string
	Base  string `json:"baseRefName"`
	Head  string `json:"headRefName"`
	// Commit is its branch's tip, as of its merge if it is merged.
	Commit string `json:"headRefOid"`
	Draft  bool   `json:"isDraft"`
	// Fork says that its branch is in a repository of Owner's, and not in the base's.
	Fork  bool   `json:"isCrossRepository"`
	Owner Author `json:"headRepositoryOwner"`
}

// PullRequests lists those from branches of that name, in any repository, newest first.
func (g GitHub) PullRequests(ctx context.Context, branch string) (all []PullRequest, err error) {
	err = g.read(ctx, &all, "look for a pull request", "pr", "list", "--head="+branch, "--state=all",
		"--json=url,state,body,baseRefName,headRefName,headRefOid,isCrossRepository,headRepositoryOwner")
	return all, err
}

// Create opens a pull request for a branch that is pushed, and returns its address.
func (g GitHub) Create(ctx context.Context, pr PullRequest) (string, error) {
	head := pr.Head
	if pr.Fork {
		head = pr.Owner.Login + ":" + head
	}
	args := []string{"pr", "create", "--base=" + pr.Base, "--head=" + head, "--title=" + pr.Title, "--body-file=-"}
	if pr.Draft {
		args = append(args, "--draft")
	}
	out, err := g.run(ctx, "open the pull request", pr.Body, args...)
	return strings.TrimSpace(text.LastLines(string(out), 1)), err
}

// Edit replaces the body of the pull request at that address, and its title if one is given. Unlike gh pr edit, it reads nothing else
// of the pull request, so it needs no rights to projects or teams.
func (g GitHub) Edit(ctx context.Context, url, title, body string) error {
	s, at, err := g.about(ctx, "update the pull request", url)
	if err != nil {
		return err
	}
	edit := fields{"body": body}
	if title != "" {
		edit["title"] = title
	}
	_, err = s.request(http.MethodPatch, at.path("pulls", strconv.Itoa(at.number)), edit)
	return err
}
