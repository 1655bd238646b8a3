package mockgithub

import (
	"encoding/json"
	"fmt"
	"testing"

	"oarlock/internal/testkit"
)

func TestItRefusesWhatGitHubWould(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	s := Start(w)
	w.Sh(`git switch -qc work && echo mine > a && git add . && git commit -qm Mine && git push -q origin work main:empty
		cd ../peer && echo theirs > a && git add . && git commit -qm Theirs && git push -q`)
	head := s.OpenPull("work").Head
	pull := func(selection string) string {
		return `{repository(owner: "acme", name: "shop") {pullRequest(number: 1) {` + selection + `}}}`
	}
	merge := func(head string) string {
		return `mutation {mergePullRequest(input: {pullRequestId: "I_1", mergeMethod: SQUASH, expectedHeadOid: "` + head + `"}) {clientMutationId}}`
	}
	create := func(branch string) string {
		return `mutation {createPullRequest(input: {repositoryId: "R_acme", baseRefName: "main", headRefName: "` + branch + `", title: "T"}) {pullRequest {id}}}`
	}
	for query, refusal := range map[string]string{
		pull("colour"):                                                `Cannot query field "colour"`,
		pull("comments(newest: 1) {totalCount}"):                      `Unknown argument "newest"`,
		pull("comments {nodes {id}}"):                                 "needs one of first and last",
		pull("comments(first: 101) {nodes {id}}"):                     "over the limit of 100",
		`query($n: Int!) ` + pull("comments(first: $n) {totalCount}"): "must be defined",
		`{repository(owner: "acme", name: "shop") {pullRequests(first: 100) {nodes {reviewThreads(first: 100) {nodes {comments(first: 50) {nodes {id}}}}}}}}`: "510100 nodes",
		merge("0123"):      "Head branch was modified",
		merge(head):        "not mergeable",
		create("work"):     "already exists",
		create("empty"):    "no commits between",
		create("unpushed"): "must be a branch",
	} {
		answer := s.graphQL(testkit.Must(json.Marshal(object{"query": query}))(t))
		testkit.Contains(t, fmt.Sprint(answer["errors"]), refusal)
	}
	testkit.Equal(t, "queries that would have failed the test", len(s.Invalid()), 6)
}
