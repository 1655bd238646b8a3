package guard

import (
	"fmt"
	"strconv"
	"strings"

	"oarlock/internal/text"
)

// How much a denial lists.
const (
	maxOwners = 5
	maxNamed  = 8
	maxOwn    = 30
)

// Message tells the agent whose work is at stake, and how to go on.
func (d *Denial) Message() string {
	e := d.Effect
	command := text.Quote(strings.ReplaceAll(strings.Join(e.Words, " "), unknown, "…"), 120)
	if d.reason != "" {
		return text.Clean(fmt.Sprintf("oarlock: %s %s. Nothing was run.\n%s", command, d.reason, d.wayOn))
	}
	var b strings.Builder
	fmt.Fprintf(&b, "oarlock: %s would %s %s. Nothing was run.", command, e.Kind.Verb(), d.whose())
	if d.Instead != "" {
		fmt.Fprintf(&b, "\nThis would be fine: %s", d.Instead)
	}
	first := d.Conflicts[0]
	name := text.Shell(first.Owner.Name)
	switch {
	case first.Owner.Job:
		fmt.Fprintf(&b, "\nSignal only processes that you started, by pid. To end a job of your own: oarlock stop %s", name)
	case e.Kind == Signal:
		fmt.Fprintf(&b, "\nSignal only processes that you started, by pid, or ask: oarlock send %s TEXT", name)
	case e.Kind == ApplyStash || e.Kind == DropStash:
		fmt.Fprintf(&b, "\nFind a stash of your own with git stash list and name it, or ask: oarlock send %s TEXT", name)
	case d.Instead != "" && !e.Kind.onPath() && e.Kind != Switch && e.Kind != Update: // it needs none of those files
		fmt.Fprintf(&b, "\nLeave the other files to their holder, or ask: oarlock send %s TEXT", name)
	default:
		fmt.Fprintf(&b, "\nLeave those files alone, wait with: oarlock claim --wait %s\nor ask: oarlock send %s TEXT",
			text.Shell(asOperand(d.dir, first.Path)), name)
	}
	return text.Clean(b.String()) // the commands in it have file names as they are
}

// Verb says what the effect does to its object.
func (k Kind) Verb() string {
	switch k {
	case Delete:
		return "delete"
	case Move:
		return "move"
	case Discard:
		return "discard the changes to"
	case Stash:
		return "stash the changes to"
	case Stage:
		return "stage"
	case Unstage:
		return "unstage"
	case Commit:
		return "commit"
	case ApplyStash:
		return "apply a stash to"
	case DropStash:
		return "drop the stashed changes to"
	case Switch:
		return "change the branch under"
	case Rewrite:
		return "rewrite"
	case Signal:
		return "signal"
	}
	return "change"
}

func (c Conflict) label(dir string) string {
	if c.Path == "" {
		return "pid " + strconv.Itoa(c.Pid)
	}
	return text.Line(relativeTo(dir, c.Path), 200)
}

func (d *Denial) whose() string {
	var owners []Owner
	labels := map[Owner][]string{}
	for _, c := range d.Conflicts {
		if labels[c.Owner] == nil {
			owners = append(owners, c.Owner)
		}
		labels[c.Owner] = append(labels[c.Owner], c.label(d.dir))
	}
	var parts []string
	for _, owner := range owners {
		whose := ", held by "
		if owner.Job {
			whose = " of the job "
		} else if d.Effect.Kind == Signal {
			whose = " of the agent "
		}
		parts = append(parts, text.Some(labels[owner], maxNamed)+whose+owner.describe())
	}
	if len(parts) > maxOwners {
		parts = append(parts[:maxOwners], fmt.Sprintf("those of %d more", len(parts)-maxOwners))
	}
	return strings.Join(parts, "; and ")
}

func (o Owner) describe() string {
	words := o.Name
	if o.Person {
		words += " (the person)"
	}
	if o.Task != "" {
		words += " (" + text.Quote(o.Task, 80) + ")"
	}
	return words
}
