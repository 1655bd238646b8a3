package hook

import (
	"cmp"
	"errors"

	"oarlock/internal/adapter"
	"oarlock/internal/claim"
)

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
