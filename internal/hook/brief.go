package hook

import (
	"errors"
	"strings"

	"oarlock/internal/adapter"
	"oarlock/internal/agent"
	"oarlock/internal/claim"
	"oarlock/internal/store"
)

// brief tells the main agent what it has yet to hear. What earlier steps have said counts toward the briefing's limit.
func (c *call) brief() error {
	if !c.takesContext() || c.event.SubagentID != "" || c.me.UUID == "" {
		return nil
	}
	if c.me.HasNotices() {
		if err := c.takeNotices(); err != nil {
			return err
		}
	}
	if !c.me.OwedBriefing() && c.event.Type != adapter.Prompt {
		return nil
	}
	briefing, err := c.gather()
	if briefing == nil || err != nil {
		return err
	}
	words := briefing.Text(agent.BriefingLimit - len(strings.Join(c.context, "\n")) - 1)
	first := true // and so it stays if the store is too busy to say: hearing it twice beats never
	err = c.store.Write(func(tx *store.Tx) (err error) {
		first, err = briefing.MarkHeard(tx)
		return err
	})
	if first && words != "" {
		c.context = append([]string{words}, c.context...)
	}
	return err
}

func (c *call) takeNotices() error {
	var notices string
	err := c.store.Write(func(tx *store.Tx) (err error) {
		notices, err = agent.TakeNotices(tx, c.me.UUID)
		return err
	})
	if err == nil && notices != "" {
		c.say(strings.Split(notices, "\n")...)
	}
	return err
}

func (c *call) gather() (*agent.Briefing, error) {
	briefing, err := store.Get(c.store, func(tx *store.Tx) (*agent.Briefing, error) { return agent.Gather(tx, c.me) })
	if briefing == nil || len(briefing.Peers()) == 0 {
		return briefing, err
	}
	// A tool call never waits for git just to be briefed.
	if c.event.Type == adapter.SessionStart || c.event.Type == adapter.Prompt {
		if err := claim.RefreshFor(c.ctx, c.store, briefing.Peers()...); err != nil && !errors.Is(err, store.ErrBusy) {
			return nil, err
		}
	}
	return briefing, c.store.Read(briefing.AddFiles)
}
