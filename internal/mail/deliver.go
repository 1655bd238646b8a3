package mail

import (
	"slices"

	"oarlock/internal/agent"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// Delivery is the mail that one hook call carries.
type Delivery struct {
	Text string
	IDs  []int64 // for MarkRead, once Text is written
}

type pending struct {
	carrier proc.ID
	blocked bool
}

// due reports whether a hook should carry mail now. While another hook carries some, the rest
// waits behind it, so that all arrives once and in order.
func due(tx *store.Tx, recipient string, atTurnEnd bool) (bool, error) {
	unread, err := store.All(tx, func(p *pending) []any { return []any{&p.carrier, &p.blocked} },
		"SELECT carrier, blocked FROM deliveries WHERE recipient = ? AND unread = 1", recipient)
	if slices.ContainsFunc(unread, func(p pending) bool { return !p.carrier.Dead() }) {
		return false, err
	}
	return slices.ContainsFunc(unread, func(p pending) bool { return !atTurnEnd || !p.blocked }), err
}

// Take gives this process the oldest of an agent's unread mail, as much as one hook can carry. If it dies
// before MarkRead, the next hook carries the same. atTurnEnd takes only what has not blocked a turn's end before.
func Take(s *store.Store, recipient string, atTurnEnd bool) (d Delivery, err error) {
	if ok, err := store.Get(s, func(tx *store.Tx) (bool, error) { return due(tx, recipient, atTurnEnd) }); !ok {
		return d, err
	}
	self, err := proc.Self()
	if err != nil {
		return d, err
	}
	err = s.Write(func(tx *store.Tx) error {
		if ok, err := due(tx, recipient, atTurnEnd); !ok {
			return err
		}
		unread, err := letters(tx, "d.recipient = ? AND d.unread = 1 ORDER BY m.id LIMIT ?", recipient, maxCarried+1)
		if err != nil {
			return err
		}
		words, carried := quoteLetters(unread)
		d = Delivery{Text: words, IDs: IDs(unread[:carried])}
		return tx.Do("UPDATE deliveries SET carrier = ?, blocked = blocked OR ? WHERE recipient = ? AND message IN (SELECT value FROM json_each(?))",
			self, atTurnEnd, recipient, store.JSON(d.IDs))
	})
	if err != nil {
		return Delivery{}, err
	}
	return d, nil
}

// Reminder repeats the questions that an agent has read and not answered; "" if there are none.
func Reminder(tx *store.Tx, recipient string) (string, error) {
	open, err := letters(tx, "d.recipient = ? AND d.unread = 0 AND d.open = 1 ORDER BY m.id", recipient)
	return quoteOpenQuestions(open), err
}

// Inbox lists a recipient's unread mail and open questions, oldest first; withRead adds the rest.
// repo, if not nil, leaves out other repositories' mail to the person.
func Inbox(tx *store.Tx, recipient string, repo *string, withRead bool) ([]Letter, error) {
	if recipient != agent.You {
		repo = nil
	}
	return letters(tx, "d.recipient = ?1 AND (?2 OR d.unread OR d.open) AND (?3 IS NULL OR m.repo IN (?3, '')) ORDER BY m.id", recipient, withRead, repo)
}

// Find returns one of a recipient's letters.
func Find(tx *store.Tx, recipient agent.Agent, id int64) ([]Letter, error) {
	found, err := letters(tx, "d.message = ? AND d.recipient = ?", id, recipient.UUID)
	if err == nil && len(found) == 0 {
		err = problem.New(problem.UnknownName, "no message %d was sent to %s", id, recipient.Name).WithHint("list them with: oarlock inbox --read")
	}
	return found, err
}

// Correspondence lists the latest letters to and from an agent, oldest first.
func Correspondence(tx *store.Tx, uuid string, limit int) ([]Letter, error) {
	latest, err := letters(tx, "d.recipient = ?1 OR d.message IN (SELECT id FROM messages WHERE sender = ?1) ORDER BY m.id DESC LIMIT ?2", uuid, limit)
	slices.Reverse(latest)
	return latest, err
}

// IDs are those of the letters.
func IDs(all []Letter) []int64 {
	ids := make([]int64, len(all))
	for i, l := range all {
		ids[i] = l.ID
	}
	return ids
}

// MarkRead records that messages have been written out to their recipient. It comes after the writing, so that none is lost.
func MarkRead(s *store.Store, recipient agent.Agent, ids []int64) error {
	if len(ids) == 0 {
		return nil
	}
	return s.Write(func(tx *store.Tx) error {
		read, err := store.Column[int64](tx, `UPDATE deliveries SET unread = 0, carrier = NULL
			WHERE recipient = ? AND unread AND message IN (SELECT value FROM json_each(?)) RETURNING message`, recipient.UUID, store.JSON(ids))
		if len(read) == 0 {
			return err
		}
		return tx.Emit(EventRead, recipient.Subject(), store.Data{"ids": read})
	})
}
