package forge

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"oarlock/internal/commitmsg"
	"oarlock/internal/text"
)

const (
	markStart, markEnd = "<!-- oarlock:", " -->"
	// maxPost leaves room for the mark under GitHub's 65,536 letters.
	maxPost = 60_000
)

// marked shows readers who wrote a text, which goes out under the user's name, and hides the key in its last line.
func marked(key, body string) string {
	body = text.Cap(commitmsg.Defuse(text.Clean(strings.TrimSpace(body))), maxPost)
	return body + "\n\n<sub>Posted by oarlock.</sub>\n" + markStart + url.QueryEscape(key) + markEnd
}

// keyIn reads only the last line, so a person who quotes oarlock is still a person.
func keyIn(body string) (key string, ok bool) {
	escaped, starts := strings.CutPrefix(text.LastLines(strings.TrimSpace(body), 1), markStart)
	escaped, ends := strings.CutSuffix(escaped, markEnd)
	key, err := url.QueryUnescape(escaped)
	return key, starts && ends && err == nil
}

// Posted reports whether oarlock has posted a reply or a comment with that key.
func (d *Detail) Posted(key string) bool { return slices.Contains(d.Keys, key) }

func (g GitHub) Reply(ctx context.Context, url, thread, key, body string) error {
	s, _, err := g.about(ctx, "reply on the pull request", url)
	if err != nil {
		return err
	}
	return s.query(nil, `mutation($thread: ID!, $body: String!) {
		addPullRequestReviewThreadReply(input: {pullRequestReviewThreadId: $thread, body: $body}) { clientMutationId } }`,
		fields{"thread": thread, "body": marked(key, body)})
}

func (g GitHub) Comment(ctx context.Context, url, key, body string) error {
	s, at, err := g.about(ctx, "comment on the pull request", url)
	if err != nil {
		return err
	}
	var answer struct {
		Repository struct{ PullRequest struct{ ID string } }
	}
	if err := s.query(&answer, fmt.Sprintf("{ %s { pullRequest(number: %d) { id } } }", at.repository(), at.number), nil); err != nil {
		return err
	}
	return s.query(nil, `mutation($id: ID!, $body: String!) { addComment(input: {subjectId: $id, body: $body}) { clientMutationId } }`,
		fields{"id": answer.Repository.PullRequest.ID, "body": marked(key, body)})
}
