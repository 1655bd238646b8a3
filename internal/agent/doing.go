package agent

import (
	"strings"

	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// How much of a text is kept, in bytes.
const (
	promptTaskLimit = 120
	taskLimit       = 500
	messageLimit    = 2000
	noticesLimit    = 8 << 10
)

// Statement is what an agent says of its work.
type Statement struct {
	Task    string // "" leaves the one that it has
	Blocked string // why it cannot continue
	Done    bool
}

// Doing records an agent's statement.
func Doing(s *store.Store, caller Agent, says Statement) error {
	task, why, lifecycle := text.Line(says.Task, taskLimit), text.Line(says.Blocked, taskLimit), Active
	switch {
	case says.Done && why != "":
		return problem.New(problem.Usage, "a task cannot be both blocked and done").WithHint("give one of them")
	case says.Done:
		lifecycle = Done
	case why != "":
		lifecycle = Blocked
	case task == "":
		return problem.New(problem.Usage, "the task is missing").WithHint("say what you are working on, why you are blocked, or that you are done")
	}
	if caller.IsPerson() {
		return problem.New(problem.Usage, "doing is for agents, and this shell is not an agent's").
			WithHint("name one with --as NAME; if this is an agent's shell, install its hooks with: oarlock init")
	}
	return s.Write(func(tx *store.Tx) error {
		if err := TakePart(tx, caller); err != nil {
			return err
		}
		a, err := Get(tx, caller.UUID)
		if err != nil {
			return err
		}
		same := task == "" || task == string(a.Task) && a.TaskStated()
		if same && a.Lifecycle == lifecycle && string(a.BlockedReason) == why {
			return nil
		}
		if task != "" {
			a.Task, a.taskSource = store.Text(task), fromDoing
		}
		a.Lifecycle, a.BlockedReason, a.changed = lifecycle, store.Text(why), Stamp()
		return a.commit(tx, []change{a.doing()})
	})
}

// Tell leaves one line for an agent's next hook that can carry context. The caller quotes any foreign text in it.
// A line that is already waiting is not added again, and of too many the oldest are dropped.
func Tell(tx *store.Tx, uuid, notice string) error {
	a, err := selectOne(tx, "uuid = ? AND end_time IS NULL", uuid)
	if a == nil {
		return err
	}
	a.tell(notice)
	return a.saveState(tx)
}

func (a *Agent) tell(notice string) {
	line, waiting := text.Line(notice, messageLimit)+"\n", string(a.notices)
	if strings.Contains("\n"+waiting, "\n"+line) {
		return
	}
	for waiting += line; len(waiting) > noticesLimit; {
		_, waiting, _ = strings.Cut(waiting, "\n")
	}
	a.notices = store.Text(waiting)
}
