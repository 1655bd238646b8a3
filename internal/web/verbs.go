package web

import (
	"net/http"
	"path"
	"strconv"
	"strings"

	"oarlock/internal/adapter"
	"oarlock/internal/agent"
	"oarlock/internal/control"
	"oarlock/internal/job"
	"oarlock/internal/problem"
	"oarlock/internal/store"
)

// verb is the action that asks control for one thing. name is the subject of the request's path, with its task.
func (s *Server) verb(do func(c *control.Control, r *http.Request, name string) (control.Result, error), types ...store.SubjectType) func(*http.Request) (outcome, error) {
	return func(r *http.Request) (o outcome, err error) {
		subject, err := s.subject(r, types...)
		if err != nil {
			return o, err
		}
		c := &control.Control{
			Store: s.store, Caller: agent.ThePerson(subject.Repo), Warn: func(warning string) { o.Warnings = append(o.Warnings, warning) },
		}
		result, err := do(c, r, strings.TrimSuffix(subject.UUID+"/"+r.PathValue("task"), "/"))
		o.Message = result.Message
		return o, err
	}
}

func stop(c *control.Control, r *http.Request, name string) (control.Result, error) {
	return c.Stop(r.Context(), name)
}

func drop(c *control.Control, r *http.Request, name string) (control.Result, error) {
	results, err := c.Drop(r.Context(), []string{name}, r.Form.Has("undo"))
	if err != nil {
		return control.Result{}, err
	}
	return results[0], nil
}

func resume(c *control.Control, r *http.Request, name string) (control.Result, error) {
	verb := path.Base(r.URL.Path)
	req := control.ResumeRequest{Prompt: typed(r, "prompt"), Fresh: r.Form.Has("fresh"), Rebase: r.Form.Has("rebase"), Recheck: verb == "recheck", Skip: verb == "skip"}
	if budget := r.Form.Get("budget"); budget != "" {
		usd, err := strconv.ParseFloat(budget, 64)
		if err != nil {
			return control.Result{}, problem.New(problem.InvalidInput, "%.40q is not a budget", budget).WithHint("give dollars, such as 2.50")
		}
		req.Budget = &usd
	}
	return c.Resume(r.Context(), name, req)
}

func addTask(c *control.Control, r *http.Request, name string) (control.Result, error) {
	req := control.StartRequest{Into: name, Proof: strings.TrimSpace(typed(r, "proof")), Needs: strings.Fields(strings.ReplaceAll(typed(r, "needs"), ",", " "))}
	req.Name = strings.TrimSpace(typed(r, "name"))
	if kind := typed(r, "agent"); kind != "" {
		req.Agent = &job.AgentSpec{Kind: adapter.Kind(kind), Prompt: typed(r, "work")}
	} else {
		req.Command = []string{typed(r, "work")}
	}
	return c.Start(r.Context(), req)
}

func dismiss(c *control.Control, r *http.Request, name string) (control.Result, error) {
	return c.Dismiss(r.Context(), control.DismissRequest{Names: []string{name}, Key: r.Form.Get("need"), Undo: r.Form.Has("undo")})
}
