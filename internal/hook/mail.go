package hook

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/agent"
	"oarlock/internal/mail"
	"oarlock/internal/store"
)

// carryMail gives the main agent its mail, and keeps its turn from ending with some unread.
func (c *call) carryMail() error {
	e := c.event
	// A CLI may drop the context of a call that is denied.
	if e.SubagentID != "" || c.me.UUID == "" || c.reply.Deny != "" || !e.TakesContext && !e.CanContinue {
		return nil
	}
	if e.TakesContext {
		if err := c.remind(); err != nil {
			return err
		}
	}
	if len(strings.Join(c.context, "\n")) > mail.RoomBeside {
		return nil // the next hook carries it
	}
	delivery, err := mail.Take(c.store, c.me.UUID, e.CanContinue)
	c.carried = delivery.IDs
	switch {
	case delivery.Text == "":
		return err
	case e.CanContinue:
		c.reply.Continue = delivery.Text
		return agent.Continues(c.store, c.me.UUID)
	}
	c.context = append(c.context, delivery.Text)
	return nil
}

// remind adds open questions to every briefing, and the agent's notes to a whole one.
func (c *call) remind() error {
	var reminders []func(*store.Tx, string) (string, error)
	whole := c.me.OwedBriefing() && len(c.context) > 0 // if another hook gave the briefing, it gave these too
	if whole {
		reminders = append(reminders, mail.Recollection)
	}
	if whole || c.event.Type == adapter.Prompt {
		reminders = append(reminders, mail.Reminder)
	}
	for _, reminder := range reminders {
		words, err := store.Get(c.store, func(tx *store.Tx) (string, error) { return reminder(tx, c.me.UUID) })
		if err != nil {
			return err
		}
		if words != "" {
			c.context = append(c.context, words)
		}
	}
	return nil
}

// wakeStatus is the one exit status of a hook that is not 0. From the hook that waits in the
// background after a turn, it starts the next turn and denies nothing.
const wakeStatus = 2

// rewake is that hook.
func rewake(kind string, in io.Reader, errOut io.Writer) int {
	var woken bool
	err := survive(func() (err error) {
		woken, err = awaitWake(kind, in)
		return err
	})
	if home, homeErr := store.DefaultHome(); err != nil && homeErr == nil {
		_ = store.LogFault(home, kind+" "+adapter.RewakeFlag, err.Error())
	}
	if !woken {
		return 0
	}
	fmt.Fprintln(errOut, adapter.WakeSentence)
	return wakeStatus
}

func awaitWake(kind string, in io.Reader) (bool, error) {
	cli, err := kinds.Find(kind)
	if err != nil {
		return false, err
	}
	payload, err := readPayload(in)
	if err != nil {
		return false, err
	}
	event, err := cli.ParseHook(payload)
	if sleeper, ok := cli.(adapter.Sleeper); err != nil || !ok || sleeper.Unattended(os.Getenv) || event.Type != adapter.TurnEnd {
		return false, err
	}
	home, err := store.DefaultHome()
	if err != nil {
		return false, err
	}
	s, err := store.Open(home)
	if err != nil {
		return false, err
	}
	me, err := agent.InConversation(s, agent.Sighting{Event: event, Host: agent.FindHost(cli, event.ConversationID)})
	if me == nil {
		return false, err
	}
	return mail.AwaitWake(context.Background(), s, *me)
}
