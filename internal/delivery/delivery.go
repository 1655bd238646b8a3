// Package delivery is how far a piece of work has got, as the records of jobs, runs and tasks show it. Package work finds it out.
package delivery

import (
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/value"
)

// State is where work is.
type State string

const (
	None    State = "none"
	Landed  State = "landed" // its base has it now
	Pushed  State = "pushed"
	Open    State = "open"    // as a pull request
	Merged  State = "merged"  // through its pull request
	Closed  State = "closed"  // its pull request was, without it
	Dropped State = "dropped" // the person has taken it out of what will land
)

// Arrived reports that the base has the work.
func (s State) Arrived() bool { return s == Landed || s == Merged }

// Least is the state of the two that has got less far.
func Least(a, b State) State {
	order := []State{None, Closed, Pushed, Open, Landed, Merged}
	if slices.Index(order, a) < slices.Index(order, b) {
		return a
	}
	return b
}

// Checks is what a forge's checks say of pushed work.
type Checks string

const (
	NoChecks Checks = "none" // are known
	Pending  Checks = "pending"
	Passing  Checks = "passing"
	Failing  Checks = "failing"
)

// Record is a delivery as commands print it.
type Record struct {
	State State `json:"state"`
	// Remote, Branch and URL are those of its last push, also if it has continued since.
	Remote value.Text `json:"remote"`
	Branch value.Text `json:"branch"`
	URL    value.Text `json:"url"`
	Checks Checks     `json:"checks"`
	// Round counts the times that an agent has been sent to answer its pull request.
	Round int `json:"round"`
	// Problem is why its last landing was refused, until one succeeds.
	Problem value.Text `json:"problem"`
}

// Summary is the delivery in a few words, or "" if there is nothing to say.
func (r *Record) Summary() string {
	if r == nil {
		return ""
	}
	where := string(r.Branch)
	if r.Remote != "" {
		where = string(r.Remote) + "/" + where
	}
	switch {
	case r.State == Landed:
		return "landed"
	case r.State == Dropped:
		return "dropped"
	case r.State == Pushed && where == "", r.State == Open && r.URL == "":
		return "pushed task by task, and not all landed"
	case r.State == Pushed:
		return "pushed to " + where + ", and not landed"
	case r.State == Open:
		return "open as " + string(r.URL) + r.progress()
	case r.State == Closed:
		return strings.TrimSuffix("closed unmerged: "+string(r.URL), ": ")
	case r.State == Merged:
		return "merged through " + string(r.URL)
	case where != "":
		return "not all of it is pushed to " + where
	}
	return ""
}

func (r *Record) progress() (words string) {
	if r.Checks != NoChecks && r.Checks != "" {
		words = ", checks " + string(r.Checks)
	}
	if r.Round > 0 {
		words += fmt.Sprintf(", round %d", r.Round)
	}
	return words
}
