package overview

import (
	"cmp"
	"fmt"
	"slices"

	"oarlock/internal/agent"
	"oarlock/internal/next"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// Kind is why something needs the person.
type Kind string

const (
	Permission  Kind = "permission" // an agent sits at a prompt of its CLI
	Question    Kind = "question"
	Pick        Kind = "pick" // among a task's rivals
	Blocked     Kind = "blocked"
	IdleHolder  Kind = "idle-holder" // an agent wants a file whose holder is idle
	Undone      Kind = "undone"      // a commit hook has undone an idle agent's edit
	Settings    Kind = "settings"    // config.yaml cannot be read, and holds up the queue
	Interrupted Kind = "interrupted"
	Lost        Kind = "lost"
	Failed      Kind = "failed"
	Refused     Kind = "refused" // tool calls
	Message     Kind = "message"
	Unsealed    Kind = "unsealed" // work that is only in its worktree
	LandRefused Kind = "land-refused"
	ReadyToLand Kind = "ready-to-land"
	// A follower has left a pull request to the person.
	PullRequestStuck Kind = "pull-request"
	ReadyToMerge     Kind = "ready-to-merge"
	Cleanup          Kind = "cleanup-incomplete"
)

// Need is one thing that waits for the person.
type Need struct {
	Kind   Kind              `json:"kind"`
	Type   store.SubjectType `json:"type"`
	UUID   string            `json:"uuid"`
	Name   string            `json:"name"`
	Repo   store.Text        `json:"repo"`
	Text   string            `json:"text"`
	Action string            `json:"action"` // mostly Next, as a command line
	Next   *next.Step        `json:"next"`
	Since  store.Time        `json:"since"`

	MessageID  *int64     `json:"messageId"`  // of a question or a message
	Path       store.Text `json:"path"`       // that an idle holder has
	HolderUUID store.Text `json:"holderUuid"` // and that holder
	Task       store.Text `json:"task"`       // of a run, if just one is at fault
	URL        store.Text `json:"url"`        // of a pull request

	Wait *agent.Wait `json:"-"` // for an idle holder
	// Follower is the uuid of the job that has left a pull request to the person.
	Follower string `json:"-"`
	// WholeText is Text before it was cut to a length that suits a list.
	WholeText string `json:"-"`
	// latest is when the need last came up. It is later than Since for one that has come up again.
	latest store.Time
}

const maxText = 2000

func newNeed(kind Kind, about store.Subject, since store.Time, what string, step *next.Step) Need {
	return Need{
		Kind: kind, Type: about.Type, UUID: about.UUID, Name: about.Name, Repo: store.Text(about.Repo),
		Text: text.Cap(what, maxText), WholeText: what, Action: step.String(), Next: step, Since: since, latest: since,
	}
}

// Subject is the agent, job or run that has the need.
func (n Need) Subject() store.Subject {
	return store.Subject{Type: n.Type, UUID: n.UUID, Name: n.Name, Repo: string(n.Repo)}
}

// Key tells a need from the subject's others, and stays the same for as long as the need lasts.
func (n Need) Key() string {
	if n.MessageID != nil {
		return fmt.Sprintf("%s-%d", n.Kind, *n.MessageID)
	}
	return fmt.Sprintf("%s-%d%s%s%s", n.Kind, n.Since.UnixMilli(), n.Task, n.HolderUUID, n.Path)
}

// byUrgency puts first what holds up live work, and within a kind the newest.
func byUrgency(a, b Need) int {
	order := []Kind{Settings, Permission, Question, Pick, Blocked, IdleHolder, Undone, Interrupted, Lost, Failed, Unsealed, Refused, Message, LandRefused, PullRequestStuck, ReadyToMerge, ReadyToLand, Cleanup}
	return cmp.Or(slices.Index(order, a.Kind)-slices.Index(order, b.Kind), b.Since.Compare(a.Since.Time))
}

// lastEvent is the time of a subject's newest event of that type, or of any type for "".
func (g gatherer) lastEvent(uuid string, kind store.EventType, otherwise store.Time) (store.Time, error) {
	times, err := store.ReadColumn[store.Time](g.store, `SELECT time FROM events
			WHERE uuid = ?1 AND iif(?2 = '', type NOT LIKE 'need.%', type = ?2) ORDER BY id DESC LIMIT 1`, uuid, kind)
	if len(times) == 0 {
		return otherwise, err
	}
	return times[0], nil
}

// handle is what commands call a subject: its name, or the start of its uuid if the name means a newer one.
// An overview of all repositories may be read in any of them, so there the name must be no other's.
func (g gatherer) handle(about store.Subject) string {
	from := about.Repo
	if g.repo == nil {
		from = "elsewhere"
	}
	if !g.named(about, from) {
		return about.UUID[:8]
	}
	return about.Name
}

// named reports whether a subject's name, in a repository, still means it.
func (g gatherer) named(about store.Subject, repo string) bool {
	if g.soleName[about.UUID] {
		return true
	}
	var types []store.SubjectType
	if about.Type == store.Agent { // it may have its job's name
		types = append(types, store.Agent)
	}
	meant, err := store.Get(g.store, func(tx *store.Tx) (store.Subject, error) { return tx.Resolve(repo, about.Name, types...) })
	return err == nil && meant.UUID == about.UUID
}
