package job

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/agent"
	"oarlock/internal/backend"
	"oarlock/internal/delivery"
	"oarlock/internal/fleet"
	"oarlock/internal/git"
	"oarlock/internal/job/reason"
	"oarlock/internal/next"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// Record is a job as commands print it.
type Record struct {
	Type   store.SubjectType `json:"type"`
	UUID   string            `json:"uuid"`
	Name   string            `json:"name"`
	Status Status            `json:"status"`

	ExitCode              *int       `json:"exitCode"`
	ExitReason            store.Text `json:"exitReason"`
	Evidence              store.Text `json:"evidence"`
	Fix                   store.Text `json:"fix"`
	OOMKilled             bool       `json:"oomKilled"`
	MemoryExhausted       bool       `json:"memoryExhausted"`
	MemoryExhaustedReason store.Text `json:"memoryExhaustedReason"`
	Interrupted           bool       `json:"interrupted"`

	Command          []string     `json:"command"`
	Backend          backend.Kind `json:"backend"`
	Image            store.Text   `json:"image"`
	SessionName      store.Text   `json:"sessionName"`
	WorkingDirectory string       `json:"workingDirectory"`
	Repo             store.Text   `json:"repo"`
	LogPath          string       `json:"logPath"`
	PID              *int         `json:"pid"`
	ShimPID          *int         `json:"shimPid"`
	Launches         int          `json:"launches"`

	Agent          *agent.Record     `json:"agent"`
	Model          store.Text        `json:"model"`
	Allow          store.Text        `json:"allow"`
	ConversationID store.Text        `json:"conversationId"`
	CostUSD        *float64          `json:"costUsd"`
	Tokens         *adapter.Tokens   `json:"tokens"`
	FinalText      store.Text        `json:"finalText"`
	Refusals       []adapter.Refusal `json:"refusals"`
	Warnings       []string          `json:"warnings"`

	Worktree store.Text       `json:"worktree"`
	Branch   store.Text       `json:"branch"`
	Base     store.Text       `json:"base"`
	Commit   store.Text       `json:"commit"`
	Delivery *delivery.Record `json:"delivery"`
	Question store.Text       `json:"question"`
	Run      store.Text       `json:"run"`
	Task     store.Text       `json:"task"`

	WaitsFor          store.Text     `json:"waitsFor"`
	Place             *int           `json:"place"`
	ResumeAt          store.Time     `json:"resumeAt"`
	CleanupIncomplete bool           `json:"cleanupIncomplete"`
	StartTime         store.Time     `json:"startTime"`
	EndTime           store.Time     `json:"endTime"`
	History           []LaunchRecord `json:"history"`
}

// LaunchRecord is a launch as commands print it.
type LaunchRecord struct {
	Status     Status     `json:"status"`
	Mode       store.Text `json:"mode"`
	Setup      bool       `json:"setup"`
	ExitCode   *int       `json:"exitCode"`
	ExitReason store.Text `json:"exitReason"`
	Evidence   store.Text `json:"evidence"`
	CostUSD    *float64   `json:"costUsd"`
	LogOffset  int64      `json:"logOffset"`
	StartTime  store.Time `json:"startTime"`
	EndTime    store.Time `json:"endTime"`
}

// MarshalJSON writes the job's Record.
func (j Job) MarshalJSON() ([]byte, error) { return json.Marshal(j.Record()) }

// Record is the job as commands print it.
func (j *Job) Record() Record {
	last, usage := j.Last(), j.Usage()
	r := Record{
		Type: store.Job, UUID: j.UUID, Name: j.Name, Status: j.Status,
		ExitCode: j.ExitCode, ExitReason: store.Text(j.ExitReason()), Evidence: store.Text(j.Evidence), Fix: store.Text(j.Fix),
		OOMKilled: j.OOMKilled, Interrupted: j.Interrupted,
		Command: j.Command(), Backend: j.Spec.Backend.Kind, Image: store.Text(j.Spec.Backend.Image), SessionName: store.Text(last.Handle.Session),
		WorkingDirectory: j.Dir(), Repo: store.Text(j.Repo), LogPath: j.LogPath, Launches: j.Launches(),
		Agent: j.Agent, ConversationID: store.Text(j.ConversationID), CostUSD: usage.CostUSD, Tokens: usage.Tokens,
		FinalText: store.Text(last.Text), Refusals: append([]adapter.Refusal{}, last.Refusals...), Warnings: j.Warnings(),
		Delivery: j.Delivery, Question: store.Text(j.Question), Run: store.Text(j.Spec.Owner.Run), Task: store.Text(j.Spec.Owner.Task),
		ResumeAt: j.ResumeAt, CleanupIncomplete: j.CleanupIncomplete, StartTime: j.StartTime, EndTime: j.EndTime,
		History: make([]LaunchRecord, len(j.History)),
	}
	if j.Agent != nil && j.Agent.ConversationID == "" { // no hook has told it, as in a container
		r.Agent = new(*j.Agent)
		r.Agent.ConversationID = r.ConversationID
	}
	if j.Status == Waiting {
		r.WaitsFor = store.Text(j.WaitsFor)
	}
	if j.Place > 0 {
		r.Place = &j.Place
	}
	if j.Reason == reason.OutOfMemory {
		r.MemoryExhausted, r.MemoryExhaustedReason = true, r.Evidence
	}
	if process := last.Handle.Process; !process.IsZero() && j.Next == nil {
		r.PID = &process.PID
	}
	if !j.Shim.IsZero() && !j.Unwatched {
		r.ShimPID = &j.Shim.PID
	}
	if a := j.Spec.Agent; a != nil {
		r.Model, r.Allow = store.Text(a.Model), store.Text(a.Allow)
	}
	if w := j.Worktree; w != nil {
		r.Worktree, r.Branch, r.Base, r.Commit = store.Text(w.Path), store.Text(w.Branch), store.Text(w.Base), store.Text(w.Seal)
	}
	for i, l := range j.History {
		r.History[i] = LaunchRecord{
			Status: l.Status, Mode: store.Text(l.Mode), Setup: l.Setup, ExitCode: l.ExitCode, ExitReason: store.Text(l.ExitReason()),
			Evidence: store.Text(l.Evidence), CostUSD: l.Own.CostUSD, LogOffset: l.LogFrom, StartTime: l.StartTime, EndTime: l.EndTime,
		}
	}
	return r
}

// Command is what the user gave: for an agent, its CLI and that CLI's own flags.
func (j *Job) Command() []string {
	switch a, cli := j.Spec.Agent, j.CLI(); {
	case cli == nil:
		return append([]string{}, j.Spec.Command...)
	case a.Definition == nil:
		return append([]string{cli.Traits().Program}, a.Flags...)
	case a.Definition.Command != "":
		return append([]string{cli.Traits().Program, "-c", a.Definition.Command}, a.Flags...)
	default:
		return slices.Concat(a.Definition.ACP, a.Flags)
	}
}

// What is the start of the job's prompt, or its command as a shell would take it.
func (j *Job) What() string {
	switch {
	case j.Spec.Agent != nil:
		return j.Spec.Agent.Prompt
	case j.Spec.Purpose != "":
		return j.Spec.Purpose
	case len(j.Spec.Command) == 1:
		return j.Spec.Command[0]
	}
	return text.Shell(j.Spec.Command...)
}

// Warnings are what a person should know of the job beside its status.
func (j *Job) Warnings() []string {
	warnings := append([]string{}, j.Last().Warnings...)
	if j.Unwatched {
		warnings = append(warnings, "its shim has died; give it a new one with: oarlock resume --all")
	}
	const hooksAreLate = 30 * time.Second
	if last := j.Last(); last.Status == Running && last.ConversationID != "" && time.Since(last.StartTime.Time) > hooksAreLate &&
		j.Agent != nil && !j.Agent.Hooked() && j.ExpectsHooks() {
		warnings = append(warnings, j.Unguarded())
	}
	if w := j.Worktree; w != nil {
		if w.SealError != "" && j.Status.Ended() && j.Reason != reason.Unsealed {
			warnings = append(warnings, "some of its work is in no seal: "+w.SealError)
		}
		if strings.HasPrefix(w.Base, git.BranchPrefix) {
			warnings = append(warnings, fmt.Sprintf("it was started from %s and lands there, unless you name your own branch with --onto", w.Base))
		}
		warnings = append(warnings, w.Warnings()...)
	}
	return warnings
}

// Unguarded is the warning on an agent whose hooks have not fired.
func (j *Job) Unguarded() string {
	return fmt.Sprintf("no hook of oarlock's has fired in %s, so its edits are not guarded; see: oarlock doctor", j.CLI().Traits().Title)
}

// Summary is the job's status and its reason on one line: "failed (exit 139): signal (SIGSEGV)".
func (j *Job) Summary() string {
	switch {
	case j.Place > 0:
		return fmt.Sprintf("waiting for %s (%s in the queue)", j.WaitsFor.Phrase(), fleet.Waiter{Place: j.Place}.Ordinal())
	case j.Status == Waiting && j.WaitsFor.Queued():
		return "waiting for " + j.WaitsFor.Phrase()
	case j.Status == Waiting:
		return j.After("waiting until " + j.ResumeAt.Local().Format(time.DateTime))
	}
	return Launch{Status: j.Status, Ending: j.Ending}.Summary()
}

// Summary is the launch's status and its reason on one line.
func (l Launch) Summary() string {
	if l.ExitCode == nil || l.Status == Succeeded {
		return l.After(string(l.Status))
	}
	return l.After(fmt.Sprintf("%s (exit %d)", l.Status, *l.ExitCode))
}

// NextStep is what lets a job continue that did not succeed, or nil.
func (j *Job) NextStep() *next.Step {
	switch {
	case j.Question != "":
		return next.Do("resume", j.Name, "--prompt", "ANSWER")
	case !j.Status.Ended() || j.Status == Succeeded || j.Spec.Owner.Run != "":
		return nil
	case j.Reason == reason.OverBudget:
		return next.Do("resume", j.Name, "--budget", "USD")
	case j.Reason == reason.ContextFull:
		return next.Do("resume", j.Name, "--fresh")
	}
	return next.Do("resume", j.Name)
}
