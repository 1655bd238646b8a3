// Package acp adapts every coding CLI that speaks the Agent Client Protocol. A job's command is oarlock's own
// client, which starts the CLI and prints Events. So logs, stop and the backends treat it like any other command.
package acp

import (
	"cmp"
	"slices"

	"oarlock/internal/adapter"
	"oarlock/internal/problem"
)

// Word is the hidden command that runs the client. The CLI's own words follow it, and a Request is on its standard input.
const Word = "__acp"

// Request is what the client is to do.
type Request struct {
	Prompt  string        `json:"prompt"`
	Session string        `json:"session,omitzero"` // to continue
	Model   string        `json:"model,omitzero"`   // to choose through the protocol
	Allow   adapter.Allow `json:"allow"`
	Approve []string      `json:"approve,omitzero"`
	// Settings are the paths through which an edit could widen the CLI's own rights.
	Settings []string `json:"settings,omitzero"`
	// MustAsk makes an edit that was not asked for a failure.
	MustAsk bool `json:"mustAsk,omitzero"`
	// MustAct makes an answer with no call at all a failure. Some CLIs give their model's error as its words.
	MustAct bool    `json:"mustAct,omitzero"`
	Dialect Dialect `json:"dialect,omitzero"`
}

// Dialect is what a CLI says in its own way.
type Dialect struct {
	// Errors and Notices start the chunks in which the CLI itself speaks, as if it were the model.
	Errors  []string `json:"errors,omitzero"`
	Notices []string `json:"notices,omitzero"`
	// Tokens is the path in an update at which it gives the usage of one request to the model.
	Tokens string `json:"tokens,omitzero"`
}

// Agent is one such CLI. Only Facts and Args are known of one that the user has defined.
type Agent struct {
	Facts adapter.Traits
	Args  []string // make Facts.Program speak the protocol

	// AskArgs and AskEnv make it ask before it edits or runs anything. Asks says that it then does.
	Asks            bool
	AskArgs, AskEnv []string
	ModelFlag       string
	Settings        []string // as in Request
	Dialect         Dialect
	Login           string // how a person logs in

	Owns, Needs []string // variables, as adapter.Among takes them
	Home        func(adapter.Getenv) string
}

// Defined is the agent that these words start.
func Defined(kind adapter.Kind, words []string) Agent {
	return Agent{Facts: adapter.Traits{Kind: kind, Title: string(kind), Program: words[0]}, Args: words[1:]}
}

func (a Agent) Traits() adapter.Traits {
	a.Facts.Via = adapter.ViaACP
	return a.Facts
}

func (a Agent) Command(l adapter.Launch) (adapter.Command, error) {
	level, err := a.Traits().CheckUnguarded(l, a.Asks)
	if err != nil {
		return adapter.Command{}, err
	}
	if l.Oarlock == "" {
		return adapter.Command{}, problem.New(problem.Usage, "%s cannot run in a container, which lacks oarlock's client for its protocol", a.Facts.Title).
			WithHint("leave out --in docker")
	}
	r := Request{
		Prompt: l.PromptWithSchema(), Allow: level, Approve: l.Approve, Settings: a.Settings, Dialect: a.Dialect,
		MustAsk: a.Asks && level == adapter.AllowRead && !l.Disposable,
		MustAct: level != adapter.AllowRead && !l.Judged && !l.Resume,
	}
	if l.Resume {
		r.Session = l.ConversationID
	}
	args := slices.Concat([]string{Word, a.Facts.Program}, a.Args, a.AskArgs)
	if a.ModelFlag == "" {
		r.Model = l.Model
	} else if l.Model != "" {
		args = append(args, a.ModelFlag+"="+l.Model)
	}
	return adapter.Command{Program: l.Oarlock, Args: append(args, l.Flags...), Env: a.AskEnv, Stdin: adapter.JSON(r)}, nil
}

func (a Agent) OwnsVariable(name string) bool  { return adapter.Among(name, a.Owns...) }
func (a Agent) NeedsVariable(name string) bool { return adapter.Among(name, a.Needs...) }

// Account is "" where it is not known, so all launches of that kind share their limits.
func (a Agent) Account(getenv adapter.Getenv) string {
	if a.Home == nil {
		return ""
	}
	return a.Home(getenv)
}

func (a Agent) NewStream() adapter.Stream {
	return &stream{login: cmp.Or(a.Login, "log in to "+a.Facts.Title+" by hand, or correct the API key")}
}
