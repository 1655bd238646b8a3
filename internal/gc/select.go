package gc

import (
	"cmp"
	"slices"
	"time"

	"oarlock/internal/store"
	"oarlock/internal/text"
)

// Type is a kind of thing that gc knows.
type Type string

const (
	Job      Type = "job"
	Run      Type = "run"
	Agent    Type = "agent"
	Rescue   Type = "rescue"
	Backup   Type = "backup"   // of the store, from before a migration
	Worktree Type = "worktree" // one that stays although its owner was due
	Commit   Type = "commit"   // work that stays under a ref
	File     Type = "file"
)

// Reason says why something goes or stays.
type Reason string

// Why something goes.
const (
	Old       Reason = "older-than"
	ForSpace  Reason = "min-free"
	Retried   Reason = "retried" // its release had failed before
	Discarded Reason = "discarded"
	Landed    Reason = "landed"
	Closed    Reason = "closed"
)

// Why something stays.
const (
	Alive         Reason = "alive"
	Interrupted   Reason = "interrupted"
	Kept          Reason = "kept"
	Followed      Reason = "followed" // a job follows its pull request
	HasMail       Reason = "has-mail" // notes, or mail that is unread or unanswered
	Recent        Reason = "recent"
	EnoughFree    Reason = "enough-free" // a candidate that the collection has stopped short of
	NotAutomatic  Reason = "not-automatic"
	NotLanded     Reason = "not-landed"
	InUse         Reason = "in-use"
	Unsealed      Reason = "unsealed"
	Unknown       Reason = "unidentified"
	ReleaseFailed Reason = "release-failed"
)

// Item is what Select knows of one thing.
type Item struct {
	Type Type
	UUID string
	Name string
	Repo string
	Time time.Time // its end
	// Keep is why it must stay whatever its age, or "".
	Keep Reason
	// Spare says that nobody would miss it: it has succeeded or landed, or its content is elsewhere too.
	Spare bool
	// Small says that its removal would free no space to speak of.
	Small bool
}

// Policy is what a collection is to reach.
type Policy struct {
	MinFree text.Size
	Before  time.Time // what ended at this time or earlier is old
	Auto    bool      // nobody has asked for it
}

func (p Policy) old(item Item) bool { return !item.Time.After(p.Before) }

// Due says why a candidate goes while so much space is free, or "" if it stays.
func (p Policy) Due(item Item, free text.Size) Reason {
	switch {
	case p.old(item):
		return Old
	case free < p.MinFree:
		return ForSpace
	}
	return ""
}

// Select sorts items into the candidates for removal, oldest first, and those that stay however full the disk is.
func Select(items []Item, p Policy) (candidates []Item, kept []Left) {
	items = slices.Clone(items)
	slices.SortFunc(items, func(a, b Item) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.UUID, b.UUID), cmp.Compare(a.Name, b.Name))
	})
	for _, item := range items {
		switch {
		case item.Keep != "":
			kept = append(kept, item.left(item.Keep, ""))
		case item.Small && !p.old(item):
			kept = append(kept, item.left(Recent, ""))
		case p.Auto && !item.Spare:
			kept = append(kept, item.left(NotAutomatic, ""))
		default:
			candidates = append(candidates, item)
		}
	}
	return candidates, kept
}

func (item Item) left(why Reason, detail string) Left {
	return Left{Name: item.Name, Type: item.Type, UUID: store.Text(item.UUID), Reason: why, Detail: store.Text(detail)}
}

func (item Item) subject() store.Subject {
	return store.Subject{Type: store.SubjectType(item.Type), UUID: item.UUID, Name: item.Name, Repo: item.Repo}
}
