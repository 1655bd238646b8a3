package forge

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// summaryFragment has all that a Summary is made of, and no text.
const summaryFragment = `fragment summary on PullRequest {
	id state isDraft updatedAt headRefName headRefOid baseRefName baseRef { target { oid } } mergeCommit { oid }
	mergeable mergeStateStatus reviewDecision
	opinions: latestOpinionatedReviews(last: 100, writersOnly: true) { nodes { state } }
	commentCount: comments(last: 1) { totalCount }
	reviewCount: reviews(last: 1) { totalCount }
	threadStates: reviewThreads(last: 100) { totalCount nodes { isResolved } }
	commits(last: 1) { nodes { commit { oid statusCheckRollup { id contexts(first: 100) {
		checkRunCountsByState { state count } statusContextCountsByState { state count }
		pageInfo { hasNextPage endCursor } nodes { ` + checkFields + ` }
	} } } } }
}`

type commitID struct{ OID string }

type rawSummary struct {
	ID, UpdatedAt                               string
	State                                       State
	IsDraft                                     bool
	HeadRefName, HeadRefOid, BaseRefName        string
	BaseRef                                     struct{ Target commitID }
	MergeCommit                                 commitID
	Mergeable, MergeStateStatus, ReviewDecision string
	Opinions                                    page[struct{ State string }]
	CommentCount, ReviewCount, ThreadStates     json.RawMessage // only for the fingerprint
	Commits                                     page[struct {
		Commit struct {
			OID               string
			StatusCheckRollup rollup
		}
	}]
}

// rollup is the head's. Just after a push GitHub may still list an earlier commit as the last, and its checks do not count.
func (r rawSummary) rollup() rollup {
	for _, node := range r.Commits.Nodes {
		if node.Commit.OID == r.HeadRefOid {
			return node.Commit.StatusCheckRollup
		}
	}
	return rollup{}
}

func (r rawSummary) mergeability() Mergeability {
	switch {
	case r.Mergeable == "CONFLICTING":
		return Conflicting
	case r.Mergeable != "MERGEABLE":
		return MergeUnknown
	case r.MergeStateStatus == "BEHIND":
		return Behind
	}
	return Mergeable
}

func decisionOf(state string) Decision {
	return map[string]Decision{"APPROVED": Approved, "CHANGES_REQUESTED": ChangesRequested, "REVIEW_REQUIRED": ReviewRequired}[state]
}

// decision reads the reviews too, since reviewDecision is null where no rule asks for one.
func (r rawSummary) decision() Decision {
	decision := decisionOf(r.ReviewDecision)
	for _, opinion := range r.Opinions.Nodes {
		if d := decisionOf(opinion.State); d == ChangesRequested || decision == Undecided {
			decision = d
		}
	}
	return decision
}

func (r rawSummary) summary(url string) Summary {
	s := Summary{
		URL: url, State: r.State, Draft: r.IsDraft, Head: r.HeadRefOid, Branch: r.HeadRefName, Base: r.BaseRefName, BaseCommit: r.BaseRef.Target.OID,
		MergeCommit: r.MergeCommit.OID, Mergeability: r.mergeability(), Decision: r.decision(), Tally: r.rollup().tally(),
	}
	// A busy base would otherwise have every quiet pull request read again at each of its commits.
	if s.Mergeability != Conflicting && s.Mergeability != Behind {
		r.BaseRef.Target.OID = ""
	}
	// A cursor is no part of the state, and need not be the same twice.
	checks := r.rollup()
	checks.Contexts.PageInfo.EndCursor, r.Commits.Nodes = "", nil
	state, _ := json.Marshal([]any{r, checks}) // they came from JSON
	s.Fingerprint = fmt.Sprintf("%.12x", sha256.Sum256(state))
	return s
}

// maxProbed keeps a query within the ten seconds that GitHub gives it.
const maxProbed = 50

// Probe takes one request for each host and each 50 pull requests.
func (g GitHub) Probe(ctx context.Context, urls []string) (map[string]Summary, error) {
	addresses, byHost := map[string]address{}, map[string][]string{}
	for _, url := range urls {
		// One bad address must not keep the others from being followed.
		if at, err := parseItem(url); err == nil && addresses[url] != at {
			addresses[url], byHost[at.host] = at, append(byHost[at.host], url)
		}
	}
	found := map[string]Summary{}
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		for some := range slices.Chunk(byHost[host], maxProbed) {
			var query strings.Builder
			for i, url := range some {
				fmt.Fprintf(&query, "p%d: %s { pullRequest(number: %d) { ...summary } }\n", i, addresses[url].repository(), addresses[url].number)
			}
			var answer map[string]struct{ PullRequest *rawSummary }
			s := g.on(ctx, "look at the pull requests", host)
			incomplete, err := s.queryAllowing(&answer, "query Probe {\n"+query.String()+"}\n"+summaryFragment, nil, typeNotFound, typeForbidden)
			if err != nil {
				return nil, err
			}
			for i, url := range some {
				// Checks that the token may not read would pass for none.
				alias := fmt.Sprint("p", i)
				if raw := answer[alias].PullRequest; raw != nil && !slices.Contains(incomplete, alias) {
					found[url] = raw.summary(url)
				}
			}
		}
	}
	return found, nil
}
