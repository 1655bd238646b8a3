package hook

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/agent"
	"oarlock/internal/claim"
	"oarlock/internal/store"
)

// call is one hook call and the answer so far.
type call struct {
	ctx   context.Context
	began time.Time
	cli   adapter.Adapter
	event adapter.Event
	store *store.Store
	me    agent.Agent // it has no uuid if a busy store kept it from being registered

	reply   adapter.Reply
	context []string // becomes reply.Context
	carried []int64  // the mail in the reply
}

// say adds lines in oarlock's own voice to what the model is told.
func (c *call) say(lines ...string) {
	for _, line := range lines {
		c.context = append(c.context, "oarlock: "+line)
	}
}

// dispatch takes a call through its steps. Load is no fault: what a busy store kept a step from writing is left out.
func (c *call) dispatch() error {
	c.store.Deadline = c.began.Add(patience)
	for _, step := range []func() error{c.identify, c.guard, c.brief, c.carryMail} {
		err := step()
		if errors.Is(err, errNobody) {
			return nil
		}
		if err != nil && !errors.Is(err, store.ErrBusy) {
			return err
		}
	}
	return nil
}

// errNobody ends a call that comes from no live agent.
var errNobody = errors.New("the agent has ended")

func (c *call) identify() error {
	host := agent.FindHost(c.cli, c.event.ConversationID)
	me, err := agent.Observe(c.store, agent.Sighting{Event: c.event, CLI: c.cli, Host: host, Getenv: os.Getenv})
	if me == nil {
		return cmp.Or(err, errNobody)
	}
	c.me = *me
	if c.event.HidesSubagents && len(me.Subagents) > 0 {
		c.event.TakesContext = false // or a subagent would get the main agent's mail
	}
	return err
}

func (c *call) guard() error {
	switch e := c.event; e.Type {
	case adapter.BeforeTool:
		if e.Tool.Command != "" {
			return c.beforeShell()
		}
		if err := c.keepInWorktree(); err != nil || c.reply.Deny != "" {
			return err
		}
		return c.beforeEdit(claim.LocateAll(e.Tool.Paths))
	case adapter.AfterTool:
		if e.Tool.Command != "" {
			return c.afterShell()
		}
		return c.afterEdit()
	case adapter.Prompt, adapter.TurnEnd, adapter.SubagentEnd:
		// An interrupted turn may report no end, so the next prompt ends it too.
		return claim.Finish(c.ctx, c.store, c.me.UUID, func(edit claim.Edit) bool { return edit.Subagent == e.SubagentID })
	case adapter.SessionEnd:
		if err := claim.Finish(c.ctx, c.store, c.me.UUID, func(claim.Edit) bool { return true }); err != nil {
			return err
		}
		// What it has committed must not pass later for work that it left behind.
		return claim.RefreshFor(c.ctx, c.store, c.me.UUID)
	default:
		return nil
	}
}

func (c *call) edit() claim.Edit {
	return claim.Edit{Subagent: c.event.SubagentID, Call: c.event.Tool.CallID}
}

// keepInWorktree denies a tool call that would take the agent of a task or a worktree job out of its worktree.
func (c *call) keepInWorktree() (err error) {
	if tool := c.event.Tool; len(tool.Paths) > 0 || tool.MakesWorktree {
		c.reply.Deny, err = claim.LeavesWorktree(c.ctx, c.store, c.me, tool)
	}
	return err
}

// beforeEdit claims files for this tool call, or denies it.
func (c *call) beforeEdit(files []claim.Target) error {
	news, reviewErr := claim.Review(c.ctx, c.store, c.me, files)
	edit := claim.BeforeEdit
	if c.event.Tool.Replaces {
		edit = claim.BeforeReplace
	}
	notes, err := edit(c.ctx, c.store, c.me, c.edit(), files)
	return errors.Join(c.decide(append(news, notes...), err), reviewErr)
}

// decide denies the call if err says that a file is held.
func (c *call) decide(notes []string, err error) error {
	if held, ok := errors.AsType[*claim.HeldError](err); ok {
		c.reply.Deny, err = held.Denial(c.event.Dir), nil
	}
	return errors.Join(err, c.pass(notes))
}

func (c *call) afterEdit() error {
	files := claim.LocateAll(c.event.Tool.Paths)
	if len(files) == 0 {
		return nil
	}
	if c.event.Tool.Failed {
		return c.finishCall()
	}
	ignored, ignoredErr := c.ignoredNotes(files)
	notes, err := claim.AfterEdit(c.ctx, c.store, c.me, c.edit(), files)
	if held, ok := errors.AsType[*claim.HeldError](err); ok {
		c.say("Your edit changed a peer's work: " + held.Error() + ". Tell them with: oarlock send NAME TEXT")
		err = c.finishCall()
	}
	return errors.Join(err, c.pass(append(notes, ignored...)), ignoredErr)
}

// finishCall records that whatever this tool call claimed is no longer pending.
func (c *call) finishCall() error {
	return claim.Finish(c.ctx, c.store, c.me.UUID, func(edit claim.Edit) bool { return edit == c.edit() })
}

// takesContext reports whether the model would get what is said now. A CLI may drop the context of a call that is denied.
func (c *call) takesContext() bool { return c.event.TakesContext && c.reply.Deny == "" }

// pass gives notes to the model now, or with the next hook that can carry them.
func (c *call) pass(notes []string) error {
	if c.takesContext() || len(notes) == 0 {
		c.say(notes...)
		return nil
	}
	return c.store.Write(func(tx *store.Tx) (err error) {
		for _, note := range notes {
			err = errors.Join(err, agent.Tell(tx, c.me.UUID, note))
		}
		return err
	})
}

func (c *call) command() claim.Command {
	return claim.Command{Edit: c.edit(), Script: c.event.Tool.Command, Dir: adapter.Absolute(c.event.Dir, cmp.Or(c.event.Tool.Dir, "."))}
}

func (c *call) beforeShell() error {
	notes, err := claim.BeforeCommand(c.ctx, c.store, c.me, c.command())
	if denied, ok := errors.AsType[claim.DeniedError](err); ok {
		c.reply.Deny = denied.Message()
		return nil
	}
	return c.decide(notes, err)
}

func (c *call) afterShell() error {
	notes, err := claim.AfterCommand(c.ctx, c.store, c.me, c.command())
	return errors.Join(err, c.pass(notes))
}
