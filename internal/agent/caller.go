package agent

import (
	"cmp"
	"os"
	"slices"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// Caller is the agent or job in whose shell this process runs, or else the person. The person may act as another.
func Caller(s *store.Store, repo, as string) (Agent, error) {
	return store.Get(s, func(tx *store.Tx) (Agent, error) {
		caller, err := Identify(tx, repo, os.Getenv)
		if err != nil || as == "" {
			return caller, err
		}
		other, err := Named(tx, repo, as)
		switch {
		case err != nil:
			return other, err
		case !caller.IsPerson() && other.UUID != caller.UUID:
			return other, problem.New(problem.Usage, "only the person may use --as, and this shell is %s's", caller.Name).
				WithHint("leave out --as")
		case !other.Alive():
			return other, problem.New(problem.InvalidInput, "%s has ended", other.Name).WithHint("see who is live with: oarlock agents")
		}
		return other, nil
	})
}

// Identify finds the caller by the variables that getenv reads, and by this process's ancestors.
func Identify(tx *store.Tx, repo string, getenv adapter.Getenv) (Agent, error) {
	a, err := enclosing(tx, getenv, ancestry())
	if a == nil {
		return ThePerson(repo), err
	}
	return *a, nil
}

func enclosing(tx *store.Tx, getenv adapter.Getenv, ancestors []proc.ID) (*Agent, error) {
	agents, err := unendedAnywhere(tx)
	return chooseCaller(agents, namedBy(getenv), ancestors), err
}

// unendedAnywhere lists the newest first.
func unendedAnywhere(tx *store.Tx) ([]Agent, error) {
	return selectAll(tx, "end_time IS NULL ORDER BY +rowid DESC")
}

// namedBy tells the live agents that a process's variables name.
func namedBy(getenv adapter.Getenv) func(Agent) bool {
	var conversations []string
	for _, cli := range kinds.All() {
		if id := cli.ShellConversation(getenv); id != "" {
			conversations = append(conversations, id)
		}
	}
	token := getenv(LaunchVariable)
	return func(a Agent) bool {
		return (slices.Contains(conversations, string(a.ConversationID)) || token != "" && string(a.launch) == token) && a.Alive()
	}
}

// chooseCaller picks among agents, newest first. Variables come before ancestry. But they are inherited,
// so when the agent that they name is an ancestor, one that runs inside it is the nearer answer.
func chooseCaller(agents []Agent, named func(Agent) bool, ancestors []proc.ID) *Agent {
	var inner *Agent
	for _, process := range ancestors {
		var hosted []*Agent
		for i, a := range agents {
			if !a.runsIn(process) {
				continue
			}
			if named(a) {
				return cmp.Or(inner, &agents[i])
			}
			if !a.borrowed || a.Process != process {
				hosted = append(hosted, &agents[i])
			}
		}
		if inner == nil && len(hosted) == 1 { // a process with several conversations identifies none
			inner = hosted[0]
		}
	}
	if i := slices.IndexFunc(agents, named); i >= 0 {
		return &agents[i]
	}
	return inner
}

// CallerIn is the caller of a server, when the call names its conversation by one of these ids.
// It is never the person, nor another conversation of the same process.
func CallerIn(s *store.Store, ids ...string) (Agent, error) {
	return store.Get(s, func(tx *store.Tx) (Agent, error) {
		agents, err := selectAll(tx, "end_time IS NULL AND conversation"+inList+" ORDER BY +rowid DESC", store.JSON(ids))
		if token := os.Getenv(LaunchVariable); len(agents) == 0 && err == nil && token != "" {
			agents, err = selectAll(tx, "end_time IS NULL AND launch = ?", token)
		}
		agents = slices.DeleteFunc(agents, func(a Agent) bool { return !a.Alive() })
		if found := chooseCaller(agents, func(Agent) bool { return true }, ancestry()); found != nil {
			return *found, nil
		}
		if err != nil {
			return Agent{}, err
		}
		return Agent{}, problem.New(problem.UnknownName, "oarlock's hooks have not seen this conversation, so it has no name").
			WithHint("ask the person to run: oarlock doctor")
	})
}

// OfProcesses finds whose each process is, and leaves out those that caller may signal: nobody's, its own,
// and those of an agent that it started by hand. A job is ended with `stop`, whoever started it.
func OfProcesses(tx *store.Tx, caller Agent, pids []int) (map[int]Agent, error) {
	if len(pids) == 0 {
		return nil, nil
	}
	agents, err := unendedAnywhere(tx)
	if err != nil {
		return nil, err
	}
	other := func(a Agent) bool { return a.UUID != caller.UUID && (a.RunByJob() || !caller.MayControl(a)) }
	owners := map[int]Agent{}
	for _, pid := range pids {
		line := lineOf(pid)
		if len(line) == 0 {
			continue
		}
		// A process that hosts several conversations is each one's.
		if at := slices.IndexFunc(agents, func(a Agent) bool { return a.runsIn(line[0]) && !a.borrowed && other(a) }); at >= 0 {
			owners[pid] = agents[at]
		} else if a := chooseCaller(agents, namedBy(func(name string) string { return proc.Getenv(pid, name) }), line); a != nil && other(*a) {
			owners[pid] = *a
		}
	}
	return owners, nil
}

// lineOf is a process and its ancestors.
func lineOf(pid int) []proc.ID {
	var line []proc.ID
	for pid > 0 {
		info, err := proc.Inspect(pid)
		if err != nil || slices.Contains(line, info.ID) {
			break
		}
		line, pid = append(line, info.ID), info.Parent
	}
	return line
}
