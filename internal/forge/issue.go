package forge

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// event is a label's being applied, a new title or an edit of the body.
type event struct {
	Type      string `json:"__typename"`
	Actor     actor
	CreatedAt time.Time
	Label     label
}

type label struct{ Name string }

func (l label) is(name string) bool { return strings.EqualFold(l.Name, name) }

type rawIssue struct {
	ID, URL, Title, Body            string
	Number                          int
	State, PullState                State
	Author                          actor
	Comments                        page[post]
	Labels                          page[label]
	TimelineItems, UserContentEdits page[event]
}

// Issue takes a number with or without #.
func (g GitHub) Issue(ctx context.Context, ref string) (*Issue, error) {
	const doing = "read the issue"
	ref = strings.TrimPrefix(strings.TrimSpace(ref), "#")
	at, err := parseItem(ref)
	if number := parseNumber(ref); number > 0 {
		at, err = g.home(ctx, doing)
		at.number = number
	} else if err != nil {
		err = problem.New(problem.Usage, "%q is not an issue", ref).WithHint("give its number or its URL")
	}
	if err != nil {
		return nil, err
	}
	return g.on(ctx, doing, at.host).issue(at, "")
}

func (g GitHub) LabelledIssue(ctx context.Context, url, label string) (*Issue, error) {
	s, at, err := g.about(ctx, "read the issue", url)
	if err != nil {
		return nil, err
	}
	if err := checkLabel(label); err != nil {
		return nil, err
	}
	return s.issue(at, label)
}

func checkLabel(label string) error {
	if strings.TrimSpace(label) == "" {
		return problem.New(problem.Usage, "the label is empty").WithHint("name one of the repository's labels")
	}
	return nil
}

// issue reads one that the label hands over, or the person if that is "".
func (s session) issue(at address, label string) (*Issue, error) {
	var answer struct {
		Viewer     actor
		Repository struct{ IssueOrPullRequest *rawIssue }
	}
	commentList := list{owner: "Issue", field: "comments", selection: postFields}
	common, history := "id number url title body author "+actorFields+" "+commentList.first(), ""
	if label != "" {
		history = labelList().first() + eventList().first() + editList().first()
	}
	// The two states are of different types, which GraphQL does not allow under one name.
	query := fmt.Sprintf(`query Issue { viewer { login } %s { issueOrPullRequest(number: %d) {
		... on Issue { state %s %s } ... on PullRequest { pullState: state %[3]s } } } }`, at.repository(), at.number, common, history)
	if err := s.query(&answer, query, nil); err != nil {
		return nil, err
	}
	raw := answer.Repository.IssueOrPullRequest
	if raw == nil {
		return nil, s.notFound()
	}
	if raw.PullState != "" {
		raw.State, commentList.owner = raw.PullState, "PullRequest"
	}
	comments, err := raw.Comments.all(s, commentList, raw.ID)
	if err != nil {
		return nil, err
	}
	var since []event
	var actors []actor
	if label != "" {
		if since, err = s.sinceLabelled(raw, label); err != nil {
			return nil, err
		}
		for _, e := range since {
			actors = append(actors, e.Actor)
		}
	}
	var sv sieve
	if sv.writers, err = s.writersAmong(at, answer.Viewer.Login, comments, actors...); err != nil {
		return nil, err
	}
	if label != "" {
		if err := checkHandedOver(raw.Number, label, since, sv.writers); err != nil {
			return nil, err
		}
	}
	issue := &Issue{Number: raw.Number, URL: raw.URL, Title: raw.Title, Body: raw.Body, State: raw.State, Author: raw.Author.author(), Comments: sv.passAll(comments)}
	issue.Withheld = sv.withheld
	return issue, nil
}

func labelList() list { return list{owner: "Issue", field: "labels", selection: "name"} }

func eventList() list {
	return list{owner: "Issue", field: "timelineItems", arguments: "itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT]", selection: `__typename
		... on LabeledEvent { createdAt label { name } actor ` + actorFields + ` } ... on RenamedTitleEvent { createdAt actor ` + actorFields + ` }`}
}

func editList() list {
	return list{owner: "Issue", field: "userContentEdits", selection: "createdAt: editedAt actor: editor " + actorFields}
}

// sinceLabelled is the label's last being applied, and then each change to the title or the body since. It is empty if the label is not on.
// Every edit counts, and not only the last: a maintainer who fixes a typo has not read the rest again.
func (s session) sinceLabelled(raw *rawIssue, name string) ([]event, error) {
	labels, err := raw.Labels.all(s, labelList(), raw.ID)
	if err != nil || !slices.ContainsFunc(labels, func(l label) bool { return l.is(name) }) {
		return nil, err
	}
	events, err := raw.TimelineItems.all(s, eventList(), raw.ID)
	if err != nil {
		return nil, err
	}
	var since []event
	for _, e := range events {
		if e.Label.is(name) {
			since = []event{e}
		} else if since != nil && e.Type == "RenamedTitleEvent" {
			since = append(since, e)
		}
	}
	if since == nil {
		return nil, nil
	}
	edits, err := raw.UserContentEdits.all(s, editList(), raw.ID)
	for _, e := range edits {
		// Times are in whole seconds, so one in the label's own second may have come after it.
		if !e.CreatedAt.Before(since[0].CreatedAt) {
			since = append(since, e)
		}
	}
	return since, err
}

// checkHandedOver takes no label from a bot, since a stranger's words can make one apply it.
func checkHandedOver(number int, label string, since []event, w writers) error {
	refuse := func(why string, args ...any) error {
		return problem.New(NotHandedOver, "issue %d is not handed over: %s", number, fmt.Sprintf(why, args...)).
			WithHint("read it, and then apply the label %s anew, or use --issue %d", text.Quote(label, maxTitle), number)
	}
	if len(since) == 0 {
		return refuse("nobody has given it the label")
	}
	if !w.has(since[0].Actor) {
		return refuse("%s applied the label, and is not a person known to have write access", since[0].Actor.author())
	}
	for _, e := range since[1:] {
		if !w.trust(e.Actor) {
			return refuse("%s changed it after the label was applied", e.Actor.author())
		}
	}
	return nil
}

// Labelled does not use gh issue list, whose search lags behind and stops at 1,000.
func (g GitHub) Labelled(ctx context.Context, label string) (all []Listed, err error) {
	const doing = "list the issues"
	if err := checkLabel(label); err != nil {
		return nil, err
	}
	at, err := g.home(ctx, doing)
	if err != nil {
		return nil, err
	}
	s := g.on(ctx, doing, at.host)
	issues := list{field: "issues", selection: "number url created: createdAt updated: updatedAt",
		arguments: "labels: [$label] states: [OPEN] orderBy: {field: CREATED_AT, direction: ASC}"}
	query := fmt.Sprintf("query Labelled($label: String!, $after: String) { %s { %s } }", at.repository(), issues.pageOf("after: $after"))
	for variables := (fields{"label": label}); ; {
		var answer struct{ Repository struct{ Issues page[Listed] } }
		if err := s.query(&answer, query, variables); err != nil {
			return nil, err
		}
		found := answer.Repository.Issues
		if all = append(all, found.Nodes...); !found.PageInfo.HasNextPage {
			return all, nil
		}
		variables["after"] = found.PageInfo.EndCursor
	}
}
