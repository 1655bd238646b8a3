package overview

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"oarlock/internal/agent"
	"oarlock/internal/backend"
	"oarlock/internal/claim"
	"oarlock/internal/job"
	"oarlock/internal/mail"
	"oarlock/internal/next"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

func (g gatherer) addAgents(context.Context) (err error) {
	if g.Agents, err = agent.List(g.store, agent.Filter{Repo: g.repo}); err != nil {
		return err
	}
	for i := range g.Agents {
		if err := g.addAgentNeeds(&g.Agents[i]); err != nil {
			return err
		}
	}
	return nil
}

func (g gatherer) addAgentNeeds(a *agent.Record) error {
	if a.Activity == agent.NeedsInput {
		since, err := g.lastEvent(a.UUID, agent.EventNeedsInput, a.StartTime)
		if err != nil {
			return err
		}
		need := newNeed(Permission, a.Subject(), since, cmp.Or(string(a.Question), "waits for your input"), g.attachTo(a))
		need.Action = cmp.Or(need.Action, whereToAnswer(a))
		g.add(need)
	}
	if a.Lifecycle == agent.Blocked {
		since, err := g.lastEvent(a.UUID, agent.EventDoing, a.StartTime)
		if err != nil {
			return err
		}
		g.add(newNeed(Blocked, a.Subject(), since, string(a.BlockedReason), next.Do("send", g.handle(a.Subject()), "TEXT", "--wake")))
	}
	for _, w := range a.WaitsFor {
		if !w.HolderIdle {
			continue
		}
		idle, idleErr := g.lastEvent(w.HolderUUID, agent.EventIdle, w.Since)
		alone, err := g.lastEvent(w.HolderUUID, agent.EventSubagentEnd, w.Since)
		if err := cmp.Or(idleErr, err); err != nil {
			return err
		}
		need := newNeed(IdleHolder, a.Subject(), w.Since, fmt.Sprintf("wants %s, held by %s, which is idle", w.Path, w.Holder),
			next.Do("release", "", "--force", text.Shell(w.Checkout+"/"+w.Claim)))
		need.Path, need.HolderUUID, need.Wait = store.Text(w.Path), store.Text(w.HolderUUID), &w
		// It comes up again when the agent asks again, and when the holder has worked and come to rest again.
		need.latest = slices.MaxFunc([]store.Time{w.Since, w.Asked, idle, alone}, func(a, b store.Time) int { return a.Compare(b.Time) })
		g.add(need)
	}
	losses, err := claim.Losses(g.store, a.Agent)
	for _, l := range losses {
		need := newNeed(Undone, a.Subject(), l.Time, fmt.Sprintf("its last edit of %s was undone by a hook of %s's commit", l.Path, l.By),
			next.Do("rescue", "", "--restore", "--copy", fmt.Sprint(l.Copy), text.Shell(l.Checkout+"/"+l.Path)))
		need.Path = store.Text(l.Path)
		g.add(need)
	}
	return err
}

// attachTo is nil unless oarlock has the agent's terminal.
func (g gatherer) attachTo(a *agent.Record) *next.Step {
	for _, j := range g.Jobs {
		if j.UUID == string(a.Job) && j.Status == job.Running && j.Spec.Backend.Kind != backend.Process {
			return next.Do("attach", g.handle(j.Subject()))
		}
	}
	return nil
}

func whereToAnswer(a *agent.Record) string {
	switch {
	case a.TmuxPane != "":
		return "answer it in tmux pane " + string(a.TmuxPane)
	case a.Terminal != "":
		return "answer it in its terminal, " + string(a.Terminal)
	}
	return "answer it in its terminal"
}

// addLetters adds the person's open questions and unread mail.
func (g gatherer) addLetters(context.Context) error {
	return g.store.Read(func(tx *store.Tx) error {
		letters, err := mail.Inbox(tx, agent.You, g.repo, false)
		for _, l := range letters {
			sender, err := agent.Get(tx, l.FromUUID)
			if problem.Is(err, problem.UnknownName) || sender.IsPerson() {
				continue // gc has taken its record, or it is a reminder; the inbox still has it
			}
			if err != nil {
				return err
			}
			need := newNeed(Message, sender.Subject(), l.Time, l.Text, next.Do("inbox", ""))
			if l.Open {
				need = newNeed(Question, sender.Subject(), l.Time, l.Text, next.Do("answer", fmt.Sprint(l.ID), "TEXT"))
			}
			need.MessageID = &l.ID
			g.add(need)
		}
		return err
	})
}
