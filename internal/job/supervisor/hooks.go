package supervisor

import (
	"os"
	"slices"

	"oarlock/internal/adapter"
	"oarlock/internal/backend"
	"oarlock/internal/job"
)

// hookedPath is the file that the hooks of a job's latest launch create.
func (js *Jobs) hookedPath(j *job.Job) string { return js.path(j.UUID, "hooked") }

// expectHooks asks a launch's hooks to show that they fire.
func (js *Jobs) expectHooks(j *job.Job, l *backend.Launch) error {
	l.Added = append(l.Added, adapter.HookedVariable+"="+js.hookedPath(j))
	return os.RemoveAll(js.hookedPath(j))
}

// lastLaunch is the latest launch of an agent's job, as far as this process can tell.
func (js *Jobs) lastLaunch(j *job.Job) adapter.Launch {
	l, _ := js.agentLaunch(j, slices.Concat(os.Environ(), j.Variables())) // a spent budget matters only to a next one
	return l
}

// unguarded reports that the launch needs hooks, and that none has fired.
func (s *shim) unguarded() bool {
	if _, err := os.Stat(s.hookedPath(s.job)); err == nil || !s.lastLaunch(s.job).NeedsHooks() {
		return false
	}
	// A CLI may keep the variable from its hooks.
	j, err := s.read(s.job.UUID)
	return err == nil && (j.Agent == nil || !j.Agent.Hooked() || j.Agent.Process.Dead())
}

// explainRefusals works out what would have allowed each call that the latest launch was refused.
func (js *Jobs) explainRefusals(j *job.Job, outcome *adapter.Outcome) {
	if outcome != nil && len(outcome.Refusals) > 0 {
		outcome.Refusals = adapter.ExplainRefusals(j.CLI(), js.lastLaunch(j), outcome.Refusals)
	}
}
