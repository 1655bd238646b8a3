package mockgithub

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Result is how a check stands.
type Result string

const (
	Running   Result = "IN_PROGRESS"
	Success   Result = "SUCCESS"
	Failure   Result = "FAILURE"
	Cancelled Result = "CANCELLED"
	Skipped   Result = "SKIPPED"
)

// Check is a job of GitHub Actions, unless App or Status says otherwise.
type Check struct {
	Name   string
	Result Result
	// Log is a job's, without the times. A job without one has lost it.
	Log string
	// Summary is all that another app's check, or a status, says.
	Summary string
	App     string
	Status  bool
	// Hidden is a job that waits for others, which GitHub does not list until it starts.
	Hidden bool

	commit  string
	id, run int
}

func (c *Check) isJob() bool { return c.App == "" && !c.Status }

// firstCheck is beyond 32 bits, as GitHub's are.
const firstCheck = 40_000_000_000

// SetCI has ci give the checks of each head of a pull request, now and after each push, and again for a re-run, which takes only
// those that had failed. It is called with the server locked: it may read Remote with git, and may not call the server.
// Without it, a job that is run again is Running until Finish.
func (s *Server) SetCI(ci func(commit string) []Check) {
	defer s.lock()()
	s.ci = ci
}

func (s *Server) build(commit string) {
	if s.ci != nil && !s.built[commit] {
		s.built[commit] = true
		s.addRun(commit, s.ci(commit))
	}
}

// AddChecks adds one run of the workflow to a pull request's head. The checks of earlier runs stay in the list.
func (s *Server) AddChecks(number int, checks ...Check) {
	defer s.lock()()
	s.readBranches()
	s.addRun(s.item(number).Head, checks)
}

func (s *Server) addRun(commit string, checks []Check) {
	run := firstCheck + len(s.checks)
	for _, c := range checks {
		c.commit, c.run = commit, run
		s.addCheck(c)
	}
}

func (s *Server) addCheck(c Check) {
	c.id = firstCheck + len(s.checks)
	s.checks = append(s.checks, &c)
}

// Finish ends the latest check of that name on a pull request's head.
func (s *Server) Finish(number int, name string, result Result, log string) {
	defer s.lock()()
	s.readBranches()
	for _, c := range slices.Backward(s.checks) {
		if c.commit == s.item(number).Head && c.Name == name {
			c.Result, c.Log, c.Hidden = result, log, false
			return
		}
	}
	s.w.T.Fatalf("the head of #%d has no check %s", number, name)
}

// Reruns counts the requests for one that were granted.
func (s *Server) Reruns() int {
	defer s.lock()()
	return s.reruns
}

// jobs are a run's, each by its latest attempt.
func (s *Server) jobs(run int) (jobs []*Check) {
	for _, c := range s.checks {
		if c.run == run && c.isJob() {
			jobs = append(slices.DeleteFunc(jobs, func(earlier *Check) bool { return earlier.Name == c.Name }), c)
		}
	}
	return jobs
}

func (s *Server) isRunning(run int) bool {
	return slices.ContainsFunc(s.jobs(run), func(c *Check) bool { return c.Result == Running })
}

func (s *Server) serveRerun(w http.ResponseWriter, r *http.Request) {
	run, _ := strconv.Atoi(r.PathValue("run"))
	failed := slices.DeleteFunc(s.jobs(run), func(c *Check) bool { return c.Result != Failure && c.Result != Cancelled })
	switch {
	case len(s.jobs(run)) == 0:
		refuse(w, http.StatusNotFound, "Not Found")
	case !s.mayWrite(Me):
		refuse(w, http.StatusForbidden, "Must have admin rights to Repository.")
	case s.isRunning(run):
		refuse(w, http.StatusForbidden, "This workflow is already running")
	case len(failed) == 0:
		refuse(w, http.StatusForbidden, "This workflow run cannot be retried")
	default:
		s.reruns++
		var results []Check
		if s.ci != nil {
			results = s.ci(failed[0].commit)
		}
		for _, c := range failed {
			again := Check{Name: c.Name, Result: Running, commit: c.commit, run: run}
			if i := slices.IndexFunc(results, func(r Check) bool { return r.Name == c.Name }); i >= 0 {
				again.Result, again.Log = results[i].Result, results[i].Log
			}
			s.addCheck(again)
		}
		reply(w, http.StatusCreated, object{})
	}
}

const logHost = "logs." + host

func (s *Server) check(id string) *Check {
	n, _ := strconv.Atoi(id)
	if n -= firstCheck; n < 0 || n >= len(s.checks) {
		return nil
	}
	return s.checks[n]
}

func (s *Server) redirectToLog(w http.ResponseWriter, r *http.Request) {
	switch c := s.check(r.PathValue("job")); {
	case c == nil || !c.isJob() || c.Result == Running:
		refuse(w, http.StatusNotFound, "Not Found")
	case c.Log == "":
		refuse(w, http.StatusGone, "Gone")
	default:
		http.Redirect(w, r, fmt.Sprintf("http://%s/%d", logHost, c.id), http.StatusFound)
	}
}

// serveLog frames the log as a runner does.
func (s *Server) serveLog(w http.ResponseWriter, r *http.Request) {
	c := s.check(strings.TrimPrefix(r.URL.Path, "/"))
	log := "##[group]Run \x1b[36;1m" + c.Name + "\x1b[0m\n##[endgroup]\n" + strings.TrimSuffix(c.Log, "\n") + "\n"
	if c.Result == Failure {
		log += "##[error]Process completed with exit code 1.\n"
	}
	w.Header().Set("Content-Type", "text/plain")
	fmt.Fprint(w, "\ufeff")
	for line := range strings.Lines(log + "Post job cleanup.\nCleaning up orphan processes\n") {
		fmt.Fprint(w, s.clock.Format("2006-01-02T15:04:05.0000000Z "), line)
	}
}

// state is a status's state, or a check run's conclusion once it has one.
func (c *Check) state() string {
	if c.Status && c.Result == Running {
		return "PENDING"
	}
	return string(c.Result)
}

func (s *Server) checkObject(c *Check) object {
	id, url := fmt.Sprint("K_", c.id), fmt.Sprintf("%s/actions/runs/%d/job/%d", Address, c.run, c.id)
	if c.Status {
		return object{"__typename": "StatusContext", "id": id, "context": c.Name, "state": c.state(), "description": c.Summary, "targetUrl": url}
	}
	suite := object{"status": "COMPLETED", "app": object{"slug": cmp.Or(c.App, "github-actions")}}
	if c.isJob() {
		suite["workflowRun"] = object{"databaseId": c.run, "event": "pull_request", "workflow": object{"id": "W_1", "name": "CI"}}
		if s.isRunning(c.run) {
			suite["status"] = Running
		}
	}
	run := object{"__typename": "CheckRun", "id": id, "databaseId": c.id, "name": c.Name, "status": Running, "summary": c.Summary, "detailsUrl": url, "checkSuite": suite}
	if c.Result != Running {
		run["status"], run["conclusion"] = "COMPLETED", c.Result
	}
	return run
}

// rollup is null for a commit with no checks. It has every check run, and the latest status of each name.
func (s *Server) rollup(commit string) any {
	if s.rules.NoChecks {
		return failure{Type: "FORBIDDEN", Message: "Resource not accessible by personal access token"}
	}
	var checks []*Check
	for _, c := range s.checks {
		if c.commit == commit && !c.Hidden {
			checks = append(slices.DeleteFunc(checks, func(e *Check) bool { return c.Status && e.Status && e.Name == c.Name }), c)
		}
	}
	if checks == nil {
		return nil
	}
	count := func(status bool) (counts []object) {
		for _, c := range checks {
			if c.Status != status {
				continue
			}
			if i := slices.IndexFunc(counts, func(o object) bool { return o["state"] == c.state() }); i >= 0 {
				counts[i]["count"] = counts[i]["count"].(int) + 1
			} else {
				counts = append(counts, object{"state": c.state(), "count": 1})
			}
		}
		return counts
	}
	return object{"__typename": "StatusCheckRollup", "id": "S_" + commit, "contexts": connection{
		nodes: objects(checks, s.checkObject), more: object{"checkRunCountsByState": count(false), "statusContextCountsByState": count(true)},
	}}
}
