package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"oarlock/internal/adapter"
	"oarlock/internal/cost"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// PromptStart is how much of a prompt a job's record shows.
const PromptStart = 500

// Resumed says how a job continued.
type Resumed struct {
	UUID                string     `json:"uuid"`
	Name                string     `json:"name"`
	Mode                Mode       `json:"mode"`
	Backend             string     `json:"backend"`
	Command             []string   `json:"command"`
	SessionName         store.Text `json:"sessionName"`
	PreviousSessionName store.Text `json:"previousSessionName"`
	SnapshotImage       store.Text `json:"snapshotImage"`
	Message             string     `json:"message"`
	Warnings            []string   `json:"warnings"`

	Job *Job `json:"-"`
}

// Apply changes the job, and makes its next launch due.
func (r ResumeSpec) Apply(j *Job) {
	if len(r.Command) > 0 && !slices.Equal(r.Command, j.Spec.Command) {
		j.Spec.Command, j.Program = r.Command, ""
	}
	j.Next = &NextLaunch{ID: uuid.NewString(), Force: !r.ObeyLimit}
	j.Resumes, j.ResumeKey, j.Spec.Timeout = j.Resumes+1, r.Key, cmp.Or(r.Timeout, j.Spec.Timeout)
	if r.Vars != nil {
		j.Spec.Vars = r.Vars
	}
	if j.Spec.Agent == nil {
		return
	}
	a := *j.Spec.Agent
	j.Spec.Agent, a.OnLimit = &a, cmp.Or(OnLimit(strings.ToLower(string(r.OnLimit))), a.OnLimit)
	a.Allow, a.Model = cmp.Or(r.Allow, a.Allow), cmp.Or(r.Model, a.Model)
	if r.BudgetUSD > 0 {
		a.BudgetUSD = cost.Round(cost.OrZero(j.Usage().CostUSD) + r.BudgetUSD)
	}
	if r.Fresh {
		j.ConversationID, a.Conversation, a.Prompt = "", "", cmp.Or(text.Cap(r.Prompt, PromptStart), a.Prompt)
	}
}

// Resumed describes the launch that followed so many earlier ones.
func (j *Job) Resumed(earlier int, missing []string) Resumed {
	r := Resumed{
		UUID: j.UUID, Name: j.Name, Backend: string(j.Spec.Backend.Kind), Command: j.Command(), Mode: Relaunch, Warnings: []string{}, Job: j,
	}
	if earlier > 0 {
		r.PreviousSessionName = store.Text(j.History[earlier-1].Handle.Session)
	}
	if earlier < len(j.History) {
		l := j.History[earlier]
		r.Mode, r.SessionName, r.SnapshotImage = cmp.Or(l.Mode, Relaunch), store.Text(l.Handle.Session), store.Text(l.Handle.Snapshot)
	} else if j.ConversationID != "" {
		r.Mode = Conversation
	}
	switch {
	case j.Status == Waiting && earlier == len(j.History):
		r.Message = j.Name + " is " + j.Summary()
	case r.Mode == Conversation && j.HasTerminal():
		r.Message = j.Name + " continues its conversation in tmux"
	case r.Mode == Conversation:
		r.Message = j.Name + " continues its conversation"
	case r.SnapshotImage != "":
		r.Message = fmt.Sprintf("%s runs its new command on a snapshot of its container (%s)", j.Name, r.SnapshotImage)
	case r.Mode != Relaunch:
		r.Message = fmt.Sprintf("%s runs again in its container (%s)", j.Name, r.SessionName)
	case j.Spec.Agent != nil && !j.Spec.Via(adapter.ViaCommand):
		r.Message = j.Name + " starts a new conversation"
	default:
		r.Message = j.Name + " runs its command again"
	}
	if len(missing) > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s was started with %s, which this environment lacks", j.Name, strings.Join(missing, ", ")))
	}
	return r
}
