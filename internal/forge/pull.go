package forge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/problem"
)

type rawThread struct {
	ID, Path               string
	Line, OriginalLine     int
	IsResolved, IsOutdated bool
	Comments               page[post]
}

func (g GitHub) Read(ctx context.Context, url string) (*Detail, error) {
	s, at, err := g.about(ctx, "read the pull request", url)
	if err != nil {
		return nil, err
	}
	var (
		checkList   = list{owner: "StatusCheckRollup", field: "contexts", selection: checkFields}
		commentList = list{owner: "PullRequest", field: "comments", selection: postFields}
		reviewList  = list{owner: "PullRequest", field: "reviews", selection: postFields + " state authorCanPushToRepository"}
		replyList   = list{owner: "PullRequestReviewThread", field: "comments", selection: postFields + " state"}
		threadList  = list{owner: "PullRequest", field: "reviewThreads", selection: "id path line originalLine isResolved isOutdated " + replyList.first()}
	)
	var answer struct {
		Viewer     actor
		Repository struct {
			PullRequest *struct {
				rawSummary
				Comments, Reviews page[post]
				ReviewThreads     page[rawThread]
			}
		}
	}
	query := fmt.Sprintf("query Read { viewer { login } %s { pullRequest(number: %d) { ...summary %s %s %s } } } %s",
		at.repository(), at.number, commentList.first(), reviewList.first(), threadList.first(), summaryFragment)
	if err := s.query(&answer, query, nil); err != nil {
		return nil, err
	}
	raw := answer.Repository.PullRequest
	if raw == nil {
		return nil, s.notFound()
	}
	checks, err := raw.rollup().Contexts.all(s, checkList, raw.rollup().ID)
	if err != nil {
		return nil, err
	}
	comments, err := raw.Comments.all(s, commentList, raw.ID)
	if err != nil {
		return nil, err
	}
	reviews, err := raw.Reviews.all(s, reviewList, raw.ID)
	if err != nil {
		return nil, err
	}
	threads, err := raw.ReviewThreads.all(s, threadList, raw.ID)
	if err != nil {
		return nil, err
	}
	posts := slices.Concat(comments, reviews)
	for i, t := range threads {
		if threads[i].Comments.Nodes, err = t.Comments.all(s, replyList, t.ID); err != nil {
			return nil, err
		}
		posts = append(posts, threads[i].Comments.Nodes...)
	}
	var sv sieve
	if sv.writers, err = s.writersAmong(at, answer.Viewer.Login, posts); err != nil {
		return nil, err
	}
	d := &Detail{Summary: raw.summary(url), Checks: latest(checks), Comments: sv.passAll(comments)}
	for _, r := range reviews {
		if c, ok := sv.pass(r); ok {
			d.Reviews = append(d.Reviews, Review{Comment: c, Decision: decisionOf(r.State)})
		}
	}
	for _, t := range threads {
		d.Threads = append(d.Threads, Thread{
			ID: t.ID, Path: t.Path, Line: cmp.Or(t.Line, t.OriginalLine), Resolved: t.IsResolved, Outdated: t.IsOutdated, Comments: sv.passAll(t.Comments.Nodes),
		})
	}
	d.Tally, d.Keys, d.Withheld = tallyOf(d.Checks), sv.keys, sv.withheld
	return d, nil
}

// Merge uses the method that the site would offer the user first. It goes through gh pr merge, which knows merge queues and,
// unlike the API, holds an administrator to the branch's rules.
func (g GitHub) Merge(ctx context.Context, url, head string) error {
	s, at, err := g.about(ctx, "merge the pull request", url)
	if err != nil {
		return err
	}
	var answer struct {
		Repository struct {
			ViewerDefaultMergeMethod string
			PullRequest              struct {
				State      State
				HeadRefOid string
			}
		}
	}
	look := func() (merged bool, err error) {
		query := fmt.Sprintf("{ %s { viewerDefaultMergeMethod pullRequest(number: %d) { state headRefOid } } }", at.repository(), at.number)
		if err := s.query(&answer, query, nil); err != nil {
			return false, err
		}
		pull := answer.Repository.PullRequest
		if pull.HeadRefOid != head {
			return false, problem.New(HeadMoved, "cannot %s: its branch has moved from %.12s to %.12s", s.doing, head, pull.HeadRefOid)
		}
		return pull.State == Merged, nil
	}
	if merged, err := look(); merged || err != nil {
		return err
	}
	method := "--" + strings.ToLower(answer.Repository.ViewerDefaultMergeMethod)
	_, refusal := s.github.run(ctx, s.doing, "", "pr", "merge", url, method, "--match-head-commit="+head)
	if _, transient := Transient(refusal); transient || !problem.Is(refusal, Refused) {
		return refusal
	}
	// gh has only prose for why.
	if merged, err := look(); merged || err != nil {
		return err
	}
	if strings.Contains(refusal.Error(), "Base branch was modified") {
		return &TransientError{Message: refusal.Error()}
	}
	return problem.New(Unmergeable, "%s", refusal.Error())
}
