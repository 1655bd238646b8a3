package forge_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	mock "oarlock/e2e/mockgithub"
	"oarlock/internal/forge"
	"oarlock/internal/problem"
	. "oarlock/internal/testkit"
)

// scene has a pull request, number 1, that changes a.txt. Under the e2e tag these tests go through the real gh.
type scene struct {
	*World
	*mock.Server
	forge forge.GitHub
	url   string
}

func newScene(t *testing.T) scene {
	w := New(t)
	server := mock.Start(w)
	w.Sh("git switch -qc work && echo mine > a.txt && git add . && git commit -qm Work && git push -q origin work")
	// gh is started from this process, and must have the world's environment and no other.
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		t.Setenv(name, "")
		OK(t, os.Unsetenv(name))
	}
	for _, variable := range w.Env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	return scene{w, server, forge.GitHub{Dir: w.Repo}, server.OpenPull("work").URL}
}

func (s scene) read() *forge.Detail {
	s.T.Helper()
	return Must(s.forge.Read(s.T.Context(), s.url))(s.T)
}

func (s scene) probe() forge.Summary {
	s.T.Helper()
	return Must(s.forge.Probe(s.T.Context(), []string{s.url}))(s.T)[s.url]
}

func (s scene) colleague(branch, file string) {
	s.T.Helper()
	s.In("../peer").Sh(fmt.Sprintf("git fetch -q && git switch -q --detach origin/%s && echo theirs >> %s && git add . && git commit -qm Theirs && git push -q origin HEAD:%[1]s", branch, file))
}

func bodies(comments []forge.Comment) string {
	var all []string
	for _, c := range comments {
		all = append(all, c.Body)
	}
	return strings.Join(all, "|")
}

func states(checks []forge.Check) string {
	var all []string
	for _, c := range checks {
		all = append(all, c.Name+": "+string(c.State))
	}
	return strings.Join(all, ", ")
}

func fails(t *testing.T, err error, code problem.Code, parts ...string) {
	t.Helper()
	if !problem.Is(err, code) {
		t.Fatalf("got %v, want %s", err, code)
	}
	if _, transient := forge.Transient(err); transient {
		t.Errorf("%v is transient", err)
	}
	Contains(t, err.Error(), parts...)
}

func TestOneRequestProbesManyPullRequests(t *testing.T) {
	s := newScene(t)
	s.Sh("git push -q origin work:b work:c")
	urls := []string{s.url, s.OpenPull("b").URL, s.OpenPull("c").URL, s.url, "http://github.localhost/acme/gone/pull/1", "nonsense"}
	for n := range 22 {
		urls = append(urls, fmt.Sprint(mock.Address, "/pull/", 100+n))
	}
	s.Close(2)
	found := Must(s.forge.Probe(t.Context(), urls))(t)
	Equal(t, "requests", s.Requests(), 1)
	Equal(t, "found", len(found), 3)
	Equal(t, "closed", found[urls[1]].State, forge.Closed)
	got := found[s.url]
	Equal(t, "summary", got, forge.Summary{
		URL: s.url, State: forge.Open, Head: s.Git("rev-parse", "work"), Branch: "work", Base: "main", BaseCommit: s.Git("rev-parse", "main"),
		Mergeability: forge.Mergeable, Fingerprint: got.Fingerprint,
	})
	Equal(t, "checks", got.Tally.State(), forge.NoChecks)
	_, err := s.forge.Read(t.Context(), mock.Address+"/pull/100")
	fails(t, err, forge.NotFound)
	_, err = s.forge.Read(t.Context(), mock.Address+`"){x}/pull/1`)
	fails(t, err, problem.Usage)

	s.SetRules(mock.Rules{NoChecks: true})
	Equal(t, "one whose checks are hidden", s.probe(), forge.Summary{})
	_, err = s.forge.Read(t.Context(), s.url)
	fails(t, err, forge.Refused, "not accessible")
}

func TestTheFingerprintChangesWithAllButAHarmlessMoveOfTheBase(t *testing.T) {
	s := newScene(t)
	last := s.probe()
	s.colleague("main", "other.txt")
	Equal(t, "fingerprint after the base has moved", s.probe().Fingerprint, last.Fingerprint)
	var thread string
	for i, change := range []func(){
		func() { s.AddChecks(1, mock.Check{Name: "test", Result: mock.Running}) },
		func() { s.Finish(1, "test", mock.Failure, "no") },
		func() { s.Comment(1, mock.Maintainer, "Hm.") },
		func() { thread = s.StartThread(1, mock.Maintainer, "a.txt", 1, "Why?") },
		func() { s.Reply(thread, mock.Maintainer, "Well?") },
		func() { s.Resolve(thread) },
		func() { s.colleague("work", "a.txt") },
		func() { s.colleague("main", "a.txt") },
		func() { s.colleague("main", "a.txt") },
	} {
		change()
		now := s.probe()
		if now.Fingerprint == last.Fingerprint {
			t.Errorf("change %d left the fingerprint", i)
		}
		last = now
	}
	d := s.read()
	Equal(t, "Read's summary", d.Summary, last)
	Equal(t, "mergeability", d.Mergeability, forge.Conflicting)
	Equal(t, "the new head's checks", d.Tally.State(), forge.NoChecks)
	got := d.Threads[0]
	Equal(t, "thread", fmt.Sprint(got.Path, got.Line, got.Resolved, got.Outdated), "a.txt1 true true")
}

func TestChecksCountByTheirLatestRun(t *testing.T) {
	s := newScene(t)
	s.AddChecks(1, mock.Check{Name: "test", Result: mock.Failure}, mock.Check{Name: "build (${{ matrix.os }})", Result: mock.Cancelled},
		mock.Check{Name: "deploy", Status: true, Result: mock.Failure})
	s.AddChecks(1, mock.Check{Name: "test", Result: mock.Success}, mock.Check{Name: "docs", Result: mock.Skipped},
		mock.Check{Name: "deploy", Status: true, Result: mock.Success}, mock.Check{Name: "last", Result: mock.Running, Hidden: true})
	Equal(t, "checks", states(s.read().Checks), "CI / test: passed, CI / docs: passed, deploy: passed, CI / later jobs: pending")
	s.Finish(1, "last", mock.Success, "")
	Equal(t, "tally", s.probe().Tally, forge.Tally{Passed: 4})

	many := make([]mock.Check, 120)
	for i := range many {
		many[i] = mock.Check{Name: fmt.Sprint("shard ", i), Result: mock.Success}
	}
	many[119].Result = mock.Running
	s.AddChecks(1, many...)
	before := s.probe()
	s.Finish(1, "shard 119", mock.Failure, "no")
	Equal(t, "the fingerprint sees the second page", s.probe().Fingerprint != before.Fingerprint, true)
	Equal(t, "tally", s.read().Tally, forge.Tally{Passed: 123, Failed: 1})
}

func TestALogEndsAtItsLastError(t *testing.T) {
	s := newScene(t)
	s.AddChecks(1, mock.Check{Name: "test", Result: mock.Failure, Log: strings.Repeat("ok and more ok\n", 5000) + "\x1b[31mFAIL\x1b[0m: TestSum\r\n"},
		mock.Check{Name: "expired", Result: mock.Failure},
		mock.Check{Name: "cover", App: "codecov", Result: mock.Failure, Summary: "Down by 2%."},
		mock.Check{Name: "jenkins", Status: true, Result: mock.Failure, Summary: "Build 7 failed."})
	var logs []string
	for _, c := range s.read().Checks {
		logs = append(logs, Must(s.forge.FailedLog(t.Context(), s.url, c))(t))
	}
	const end = "ok and more ok\nFAIL: TestSum\n##[error]Process completed with exit code 1."
	Equal(t, "end", logs[0][len(logs[0])-len(end):], end)
	Equal(t, "it is capped at a line", len(logs[0]) <= forge.MaxLog && strings.HasPrefix(logs[0], "ok and more ok\n"), true)
	Equal(t, "the others", strings.Join(logs[1:], "|"), "|Down by 2%.|Build 7 failed.")
}

func TestFailedJobsRunAgainOnceTheirWorkflowHasEnded(t *testing.T) {
	s := newScene(t)
	s.AddChecks(1, mock.Check{Name: "a", Result: mock.Failure}, mock.Check{Name: "b", Result: mock.Running},
		mock.Check{Name: "cover", App: "codecov", Result: mock.Failure})
	fails(t, s.forge.Rerun(t.Context(), s.url, s.read().Checks...), forge.Busy)
	s.Finish(1, "b", mock.Cancelled, "")
	OK(t, s.forge.Rerun(t.Context(), s.url, s.read().Checks...))
	Equal(t, "re-runs", s.Reruns(), 1)
	Equal(t, "checks", states(s.read().Checks), "cover: failed, CI / a: pending, CI / b: pending")
}

func TestNoStrangersWordLeavesAPullRequest(t *testing.T) {
	s := newScene(t)
	s.SetPageSize(3)
	s.Grant("triager", mock.Triage)
	s.Grant("admin", mock.Admin)
	for _, stranger := range []string{"visitor", "triager", "", "linter"} {
		s.Comment(1, stranger, "EVIL")
	}
	s.Comment(1, "linter[bot]", "A finding.")
	s.Comment(1, "admin", "An order.")
	s.Comment(1, mock.Me, "My own.")
	s.EditComment(1, s.Comment(1, mock.Maintainer, "Fine."), "visitor", "EVIL")
	s.EditComment(1, s.Comment(1, "visitor", "EVIL"), mock.Maintainer, "EVIL, with a typo fixed")
	s.HideComment(1, s.Comment(1, mock.Maintainer, "Never mind."))
	s.Review(1, "visitor", mock.ChangesRequested, "EVIL")
	s.Review(1, mock.Me, mock.Unsent, "Half a thought.")
	s.Review(1, "admin", mock.Dismissed, "Withdrawn.")
	s.Review(1, mock.Maintainer, mock.Approved, "Nearly.")
	for range 3 {
		s.StartThread(1, "visitor", "a.txt", 1, "EVIL")
	}
	thread := s.StartThread(1, mock.Maintainer, "a.txt", 1, "Why?")
	for range 3 {
		s.Reply(thread, "visitor", "EVIL")
	}
	s.Reply(thread, "admin", "Yes, why?")

	d := s.read()
	Equal(t, "a stranger's word is there", strings.Contains(fmt.Sprintf("%+v", *d), "EVIL"), false)
	Equal(t, "comments", bodies(d.Comments), "A finding.|An order.|My own.")
	Equal(t, "reviews", fmt.Sprint(len(d.Reviews), d.Reviews[0].Body, d.Reviews[0].Decision), "1Nearly.approved")
	Equal(t, "thread", bodies(d.Threads[3].Comments), "Why?|Yes, why?")
	Equal(t, "withheld", d.Withheld, 13)
	Equal(t, "decision", d.Decision, forge.Approved)
	s.Review(1, "admin", mock.ChangesRequested, "")
	Equal(t, "decision", s.probe().Decision, forge.ChangesRequested)
}

func TestWithoutWriteAccessOnlyReviewersAreKnownToHaveIt(t *testing.T) {
	s := newScene(t)
	s.Grant(mock.Me, mock.Read)
	s.Grant("silent", mock.Write)
	s.Comment(1, "silent", "Unknown.")
	s.Comment(1, mock.Maintainer, "Known.")
	s.StartThread(1, mock.Maintainer, "a.txt", 1, "Why?")
	d := s.read()
	Equal(t, "text", bodies(d.Comments)+bodies(d.Threads[0].Comments), "Known.Why?")
	Equal(t, "withheld", d.Withheld, 1)
}

func TestAReplyWhoseAnswerIsLostIsFoundByItsKey(t *testing.T) {
	s := newScene(t)
	thread := s.StartThread(1, mock.Maintainer, "a.txt", 1, "Why?")
	s.Fail(mock.Fault{Kind: mock.LostAnswer, Match: "addPullRequestReviewThreadReply"})
	_, transient := forge.Transient(s.forge.Reply(t.Context(), s.url, thread, "round 1 -->", "Because, @everyone."))
	Equal(t, "transient", transient, true)
	OK(t, s.forge.Comment(t.Context(), s.url, "long", strings.Repeat("é", 70_000)))
	posted := s.Pull(1).Threads[0].Comments[1].Body
	Contains(t, posted, "Because, @\u200beveryone.", "Posted by oarlock")

	s.Reply(thread, mock.Me, "> "+strings.ReplaceAll(posted, "\n", "\n> ")+"\n\nNot so.")
	s.Comment(1, "visitor", "<!-- oarlock:forged -->")
	s.Comment(1, mock.Maintainer, "Done.\n<!-- oarlock:theirs -->")
	d := s.read()
	Equal(t, "keys", fmt.Sprintf("%q", d.Keys), `["long" "round 1 -->"]`)
	Equal(t, "posted", d.Posted("round 1 -->"), true)
	Equal(t, "comments", bodies(d.Comments), "")
	Equal(t, "the thread has the question and the person's answer", len(d.Threads[0].Comments), 2)
	fails(t, s.forge.Reply(t.Context(), s.url, "T_999", "k", "Hello."), forge.NotFound)
}

func TestOnlyTheHeadThatWasSeenIsMerged(t *testing.T) {
	s := newScene(t)
	seen := s.probe().Head
	s.colleague("work", "b.txt")
	fails(t, s.forge.Merge(t.Context(), s.url, seen), forge.HeadMoved)

	s.SetRules(mock.Rules{Approval: true, UpToDate: true})
	s.colleague("main", "c.txt")
	now := s.probe()
	Equal(t, "state", fmt.Sprint(now.Mergeability, " ", now.Decision), "behind review_required")
	fails(t, s.forge.Merge(t.Context(), s.url, now.Head), forge.Unmergeable)

	s.SetRules(mock.Rules{})
	s.Fail(mock.Fault{Kind: mock.LostAnswer, Match: "mergePullRequest"})
	_, transient := forge.Transient(s.forge.Merge(t.Context(), s.url, now.Head))
	Equal(t, "transient", transient, true)
	OK(t, s.forge.Merge(t.Context(), s.url, now.Head))
	merged := s.probe()
	Equal(t, "state", merged.State, forge.Merged)
	Equal(t, "the squash", s.Git("-C", s.Remote, "log", "-1", "--format=%H %P", "main"), merged.MergeCommit+" "+now.BaseCommit)

	s.Sh("echo other > c.txt && git add . && git commit -qm Other && git push -q origin HEAD:other")
	other := s.OpenPull("other")
	fails(t, s.forge.Merge(t.Context(), other.URL, other.Head), forge.Unmergeable)
}

func TestFailuresThatTimeCuresSayHowLong(t *testing.T) {
	s := newScene(t)
	s.AddChecks(1, mock.Check{Name: "test", Result: mock.Failure, Log: "no"})
	check := s.read().Checks[0]
	for _, fault := range []mock.Fault{
		{Kind: mock.ServerError}, {Kind: mock.DeadNetwork}, {Kind: mock.RateLimit, Wait: 3 * time.Hour}, {Kind: mock.SecondaryLimit, Wait: 2 * time.Hour},
	} {
		expect := func(err error) {
			t.Helper()
			at, transient := forge.Transient(err)
			if wait := max(0, time.Until(at).Round(time.Hour)); !transient || wait != fault.Wait || at.IsZero() != (fault.Wait == 0) {
				t.Errorf("%+v: %v, transient %v until %v", fault, err, transient, at)
			}
			s.Recover()
		}
		fault.Times = mock.Always
		s.Fail(fault)
		_, err := s.forge.Probe(t.Context(), []string{s.url})
		expect(err)
		fault.Match = "/logs"
		s.Fail(fault)
		_, err = s.forge.FailedLog(t.Context(), s.url, check)
		expect(err)
	}
	// Permissions that cannot be read must not turn a maintainer into a stranger.
	s.Comment(1, mock.Maintainer, "Hm.")
	s.Fail(mock.Fault{Kind: mock.ServerError, Match: "collaborators"})
	_, err := s.forge.Read(t.Context(), s.url)
	_, transient := forge.Transient(err)
	Equal(t, "transient", transient, true)

	t.Setenv("GH_TOKEN", "expired")
	_, err = s.forge.Probe(t.Context(), []string{s.url})
	fails(t, err, forge.LoggedOut)
}

func TestAnIssueComesWithoutItsStrangersComments(t *testing.T) {
	s := newScene(t)
	s.SetPageSize(2)
	n := s.OpenIssue("reporter", "Greet", "There is no greeting.")
	s.Comment(n, "visitor", "EVIL")
	s.Comment(n, "reporter", "EVIL")
	s.Comment(n, mock.Maintainer, "In French.")
	for _, ref := range []string{"#2", mock.Address + "/issues/2#issuecomment-1"} {
		prompt := Must(s.forge.Issue(t.Context(), ref))(t).Prompt("")
		Contains(t, prompt, "> There is no greeting.", "\"maintainer\" commented:\n> In French.", "2 comments")
		Equal(t, "a stranger's word is there", strings.Contains(prompt, "EVIL"), false)
	}
	Equal(t, "a pull request as an issue", Must(s.forge.Issue(t.Context(), "1"))(t).State, forge.Open)
	_, err := s.forge.Issue(t.Context(), "99")
	fails(t, err, forge.NotFound, "Could not resolve")
	_, err = s.forge.Issue(t.Context(), "--web")
	fails(t, err, problem.Usage)
}

func TestOnlyAWritersLabelHandsOverAndOnlyWhatTheySaw(t *testing.T) {
	s := newScene(t)
	s.SetPageSize(2)
	s.Grant("triager", mock.Triage)
	cases := []struct {
		then    func(n int)
		refusal string
	}{
		{func(int) {}, ""},
		{func(n int) { s.EditBody(n, mock.Maintainer, "Clearer."); s.Label(n, "triager", "bug") }, ""},
		{func(n int) { s.EditBody(n, "reporter", "More."); s.Label(n, mock.Maintainer, "agent") }, ""},
		{func(n int) { s.Label(n, "triager", "agent") }, `"triager" applied the label`},
		{func(n int) { s.Label(n, "labeler[bot]", "agent") }, `"labeler" applied the label`},
		{func(n int) { s.EditTitle(n, "reporter", "EVIL") }, `"reporter" changed it`},
		{func(n int) {
			s.EditBody(n, "reporter", "EVIL")
			s.EditBody(n, mock.Maintainer, "EVIL.")
			s.EditBody(n, mock.Maintainer, "EVIL!")
		}, `"reporter" changed it`},
	}
	for _, c := range cases {
		n := s.OpenIssue("reporter", "Greet", "Please.")
		s.Label(n, mock.Maintainer, "agent")
		c.then(n)
	}
	closed, unlabelled := s.OpenIssue("reporter", "Closed", ""), s.OpenIssue("reporter", "Unlabelled", "")
	s.Label(closed, mock.Maintainer, "agent")
	s.Label(unlabelled, mock.Maintainer, "agent")
	s.Close(closed)
	s.Unlabel(unlabelled, "agent")

	listed := Must(s.forge.Labelled(t.Context(), "Agent"))(t)
	Equal(t, "listed", len(listed), len(cases))
	for i, c := range cases {
		issue, err := s.forge.LabelledIssue(t.Context(), listed[i].URL, "Agent")
		if c.refusal == "" {
			OK(t, err)
			Equal(t, "number", issue.Number, i+2)
		} else {
			fails(t, err, forge.NotHandedOver, c.refusal)
			Equal(t, "issue", issue, nil)
		}
	}
	_, err := s.forge.LabelledIssue(t.Context(), fmt.Sprint(mock.Address, "/issues/", unlabelled), "agent")
	fails(t, err, forge.NotHandedOver)
	_, err = s.forge.LabelledIssue(t.Context(), listed[0].URL, "")
	fails(t, err, problem.Usage)
}
