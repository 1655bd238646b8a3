package follow

import (
	"fmt"
	"slices"
	"time"

	"oarlock/internal/forge"
	"oarlock/internal/text"
)

// sight is what a follower has seen of its pull request.
type sight struct {
	latest *forge.Summary
	// read is when latest was asked for. changed is when it was first seen so, and pushed when its head was.
	read, changed, pushed time.Time
	// stirred is the first change that no round has looked at, or zero.
	stirred time.Time
	// settled is the pull request as a round last found it, with nothing to do.
	settled *forge.Detail
}

func (s *sight) see(now forge.Summary, at time.Time) {
	if s.latest == nil || s.latest.Head != now.Head {
		s.pushed = at
	}
	if s.latest == nil || s.latest.Fingerprint != now.Fingerprint {
		s.changed = at
	}
	s.latest, s.read = &now, at
	if s.isSettled() {
		s.stirred = time.Time{}
	} else if s.stirred.IsZero() {
		s.stirred = at
	}
}

func (s *sight) isSettled() bool {
	return s.settled != nil && s.settled.Fingerprint == s.latest.Fingerprint
}

// open is true only of a pull request that was seen to be.
func (s *sight) open() bool { return s.latest != nil && s.latest.State == forge.Open }

// restsAt is when a burst of changes counts as over, unless another comes.
func (s *sight) restsAt() time.Time {
	at := s.changed.Add(Paced(settleTime))
	if latest := s.stirred.Add(Paced(longestSettle)); !s.stirred.IsZero() && latest.Before(at) {
		return latest
	}
	return at
}

// summary is the latest, in which a head that has no checks yet has a pending one for checksTime.
func (s *sight) summary(now time.Time) forge.Summary {
	latest := *s.latest
	if latest.Tally.State() == forge.NoChecks && now.Before(s.pushed.Add(Paced(checksTime))) {
		latest.Tally.Pending++
	}
	return latest
}

// verdict is what to do about a pull request that has nothing for a round. With neither merge nor an ending, it is to wait.
type verdict struct {
	merge  bool
	ending Ending
	text   string
}

// judge decides for a sight that isSettled. merge says that the person has allowed one.
func (s *sight) judge(now time.Time, merge bool) verdict {
	pr, quiet := s.summary(now), now.Sub(s.changed)
	checks := pr.Tally.State()
	switch {
	case pr.Tally.Pending > 0:
		return verdict{text: "waits for checks"}
	case checks == forge.Failed || checks == forge.Cancelled || pr.Mergeability == forge.Conflicting:
		if quiet < Paced(checksTime) {
			return verdict{text: "waits for checks"}
		}
		return verdict{ending: Stuck, text: s.trouble() + ", and another round would have nothing new to go by"}
	case pr.Mergeability == forge.MergeUnknown || quiet < Paced(settleTime):
		return verdict{text: "waits for the pull request to rest"}
	}
	threads := 0
	for _, t := range s.settled.Threads {
		if !t.Resolved {
			threads++
		}
	}
	approved, state := pr.Decision == forge.Approved, "its checks have passed"
	if checks == forge.NoChecks {
		state = "it has no checks"
	}
	if approved {
		state += " and it is approved"
	}
	var obstacle string
	switch {
	case !merge && approved:
		return verdict{ending: Ready, text: state}
	case !merge, !approved && (pr.Decision != forge.Undecided || pr.Draft || threads > 0):
		return verdict{text: "waits for a review"}
	case pr.Draft:
		obstacle = "it is a draft"
	case threads > 0:
		obstacle = "it has " + text.Count(threads, "open thread")
	case checks == forge.NoChecks:
		obstacle = "no check has passed"
	case pr.Mergeability != forge.Mergeable:
		obstacle = "it is behind its base"
	default:
		return verdict{merge: true}
	}
	return verdict{ending: Ready, text: fmt.Sprintf("%s; it was not merged, since %s", state, obstacle)}
}

func (s *sight) trouble() string {
	var names []string
	for _, c := range s.settled.Checks {
		if slices.Contains([]forge.CheckState{forge.Failed, forge.Cancelled}, c.State) {
			names = append(names, text.Quote(c.Name, 100))
		}
	}
	if len(names) == 0 {
		return "it conflicts with its base"
	}
	return "not all checks have passed (" + text.Some(names, 3) + ")"
}
