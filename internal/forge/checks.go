package forge

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"oarlock/internal/problem"
	"oarlock/internal/text"
)

const checkFields = `... on StatusContext { id context state targetUrl }
	... on CheckRun { id databaseId name status conclusion detailsUrl
		checkSuite { status app { slug } workflowRun { databaseId event workflow { id name } } } }`

// rawCheck is a status if it has a Context, and otherwise a check run.
type rawCheck struct {
	ID                                   string
	Context, State, TargetURL            string
	DatabaseID                           int64
	Name, Status, Conclusion, DetailsURL string
	CheckSuite                           struct {
		Status      string
		App         struct{ Slug string }
		WorkflowRun struct {
			DatabaseID int64
			Event      string
			Workflow   struct{ ID, Name string }
		}
	}
}

// run is 0 for what is no job of GitHub Actions.
func (c rawCheck) run() int64 { return c.CheckSuite.WorkflowRun.DatabaseID }

// source is the same for each run of one workflow on one kind of event.
func (c rawCheck) source() string {
	run := c.CheckSuite.WorkflowRun
	return c.CheckSuite.App.Slug + " " + run.Workflow.ID + " " + run.Event
}

func (c rawCheck) state() CheckState {
	if c.Context == "" && c.Status != "COMPLETED" {
		return Pending
	}
	return checkStateOf(c.State + c.Conclusion)
}

func checkStateOf(state string) CheckState {
	switch state {
	case "SUCCESS", "NEUTRAL", "SKIPPED":
		return Passed
	case "FAILURE", "ERROR", "TIMED_OUT":
		return Failed
	case "CANCELLED", "STALE", "STARTUP_FAILURE", "ACTION_REQUIRED":
		return Cancelled
	}
	return Pending
}

// label puts a job's name under its workflow's.
func (c rawCheck) label(name string) string {
	run := c.CheckSuite.WorkflowRun
	if run.Workflow.Name != "" {
		name = run.Workflow.Name + " / " + name
	}
	if run.Event != "" && run.Event != "pull_request" {
		name += " (" + run.Event + ")"
	}
	return text.Line(name, maxTitle)
}

// latest leaves each check's latest run. GitHub lists the earlier ones too, and their failures would never go away.
func latest(all []rawCheck) (checks []Check) {
	newestRun, newest := map[string]int64{}, map[[2]string]int64{}
	for _, c := range all {
		key := [2]string{c.source(), c.Name}
		newestRun[c.source()], newest[key] = max(newestRun[c.source()], c.run()), max(newest[key], c.DatabaseID)
	}
	named := map[string]int{}
	add := func(c Check) {
		if named[c.Name]++; named[c.Name] > 1 {
			c.Name += fmt.Sprintf(" #%d", named[c.Name])
		}
		checks = append(checks, c)
	}
	pending, unfinished := map[int64]bool{}, []rawCheck{}
	for _, c := range all {
		// A run that a newer one has cancelled may have jobs, such as those of a matrix, under names that never come again.
		superseded := c.DatabaseID < newest[[2]string{c.source(), c.Name}] || c.run() < newestRun[c.source()] && c.state() == Cancelled
		if c.ID == "" || superseded {
			continue
		}
		add(Check{
			ID: c.ID, Name: c.label(c.Context + c.Name), State: c.state(), URL: c.TargetURL + c.DetailsURL,
			CanRerun: c.run() != 0 && (c.state() == Failed || c.Conclusion == "CANCELLED"),
		})
		pending[c.run()] = pending[c.run()] || c.state() == Pending
		if c.run() != 0 && c.CheckSuite.Status != "COMPLETED" {
			unfinished = append(unfinished, c)
		}
	}
	// A job that needs others is not listed until they end, and in that gap the workflow would look green.
	for _, c := range unfinished {
		if !pending[c.run()] {
			pending[c.run()] = true
			add(Check{ID: fmt.Sprint("run-", c.run()), Name: c.label("later jobs"), State: Pending})
		}
	}
	return checks
}

func (t *Tally) add(state CheckState, n int) {
	switch state {
	case Passed:
		t.Passed += n
	case Failed:
		t.Failed += n
	case Cancelled:
		t.Cancelled += n
	default:
		t.Pending += n
	}
}

func tallyOf(checks []Check) (t Tally) {
	for _, c := range checks {
		t.add(c.State, 1)
	}
	return t
}

type rollup struct {
	ID       string
	Contexts struct {
		page[rawCheck]
		CheckRunCountsByState, StatusContextCountsByState []struct {
			State string
			Count int
		}
	}
}

// tally makes do with GitHub's own counts where one page does not have every check.
func (r rollup) tally() (t Tally) {
	if !r.Contexts.PageInfo.HasNextPage {
		return tallyOf(latest(r.Contexts.Nodes))
	}
	for _, counted := range slices.Concat(r.Contexts.CheckRunCountsByState, r.Contexts.StatusContextCountsByState) {
		t.add(checkStateOf(counted.State), counted.Count)
	}
	return t
}

// checkDetail has the text that a probe leaves out.
type checkDetail struct {
	rawCheck
	Title, Summary, Text, Description string
}

func (s session) check(id string) (checkDetail, error) {
	var answer struct{ Node checkDetail }
	err := s.query(&answer, `query($id: ID!) { node(id: $id) { `+checkFields+`
		... on CheckRun { title summary text } ... on StatusContext { description } } }`, fields{"id": id})
	return answer.Node, err
}

func (g GitHub) FailedLog(ctx context.Context, url string, check Check) (string, error) {
	s, at, err := g.about(ctx, "read the log of "+check.Name, url)
	if err != nil {
		return "", err
	}
	c, err := s.check(check.ID)
	if err != nil {
		return "", err
	}
	if c.run() != 0 {
		// A newer gh prints colours only if it is told to, and an older one does not know the flag.
		path := at.path("actions", "jobs", strconv.FormatInt(c.DatabaseID, 10), "logs")
		r, err := s.request(http.MethodGet, path, nil, "--allow-escape-sequences")
		if err != nil && strings.Contains(err.Error(), "unknown flag") {
			r, err = s.request(http.MethodGet, path, nil)
		}
		if err == nil {
			return usefulEnd(string(r.body)), nil
		}
		// The log has expired, was never written, or is not for this token.
		if _, transient := Transient(err); transient || !slices.Contains([]int{http.StatusNotFound, http.StatusGone, http.StatusForbidden}, r.status) {
			return "", err
		}
	}
	parts := slices.DeleteFunc([]string{c.Title, c.Summary, c.Text, c.Description}, func(part string) bool { return part == "" })
	return text.Cap(text.Clean(strings.Join(parts, "\n\n")), MaxLog), nil
}

// Rerun asks once for each workflow run, since GitHub refuses a second request while the first is at work.
func (g GitHub) Rerun(ctx context.Context, url string, checks ...Check) error {
	s, at, err := g.about(ctx, "run the failed checks again", url)
	if err != nil {
		return err
	}
	var runs []int64
	for _, check := range checks {
		if !check.CanRerun {
			continue
		}
		c, err := s.check(check.ID)
		if err != nil {
			return err
		}
		if !slices.Contains(runs, c.run()) {
			runs = append(runs, c.run())
		}
	}
	var busy error
	for _, run := range runs {
		_, err := s.request(http.MethodPost, at.path("actions", "runs", strconv.FormatInt(run, 10), "rerun-failed-jobs"), fields{})
		if err != nil && strings.Contains(err.Error(), "already running") {
			busy = problem.New(Busy, "cannot %s: their workflow is still running", s.doing).WithHint("wait for it to end")
		} else if err != nil {
			return err
		}
	}
	return busy
}
