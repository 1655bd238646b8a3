package overview

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"oarlock/internal/delivery"
	"oarlock/internal/next"
	"oarlock/internal/work"
)

// surveyAll finds out, with one look at git, how far each piece of work has got. It passes over nil.
func (g gatherer) surveyAll(ctx context.Context, works []*work.Work) error {
	works = slices.DeleteFunc(works, func(w *work.Work) bool { return w == nil })
	unknown := slices.DeleteFunc(slices.Clone(works), func(w *work.Work) bool {
		_, known := g.standings[w.UUID]
		return known
	})
	if len(unknown) > 0 {
		standings, err := g.survey(ctx, unknown)
		if err != nil {
			return err
		}
		for i, s := range standings {
			g.standings[unknown[i].UUID] = s
		}
	}
	for _, w := range works {
		w.Show(g.standings[w.UUID])
	}
	return nil
}

func (g gatherer) surveyListed(ctx context.Context) error {
	var works []*work.Work
	for _, j := range g.Jobs {
		works = append(works, work.OfJob(j))
	}
	for i := range g.Runs {
		works = append(works, work.OfRun(&g.Runs[i]))
	}
	return g.surveyAll(ctx, works)
}

// isDelivered reports that all of some work has been landed or pushed. That answers for however it ended.
func (g gatherer) isDelivered(w *work.Work) bool {
	s := g.standings[w.UUID]
	return !s.Empty && !s.Waits() && w.Unsealed == ""
}

// isDropped reports that the person has given all of some work up, so it needs nothing more.
func (g gatherer) isDropped(w *work.Work) bool {
	return w != nil && g.standings[w.UUID].Delivery.State == delivery.Dropped
}

// landingNeeds is what ended work needs for its change to land. done says what that is.
func (g gatherer) landingNeeds(w *work.Work, name, done string) []Need {
	switch s := g.standings[w.UUID]; {
	case w.Unsealed != "":
		return []Need{newNeed(Unsealed, w.Subject, w.EndTime, w.Unsealed, next.Do("show", name))}
	case w.Stage != work.Succeeded || !s.Waits():
		return nil
	case g.isFollowed(w.UUID) || g.followerNeed(w.UUID, w.To, &s.Delivery) != nil:
		return nil
	case s.Refusal != nil:
		need := newNeed(LandRefused, w.Subject, s.Refusal.Time, s.Refusal.Message, next.Do("land", name))
		need.Action = cmp.Or(s.Refusal.Hint, need.Action)
		if step := s.Refusal.Next; step != nil {
			target := name + strings.TrimPrefix(step.Target, w.Name) // it may be one of the run's tasks
			need = newNeed(LandRefused, w.Subject, s.Refusal.Time, s.Refusal.Message, next.Do(step.Verb, target, step.Flags...))
		}
		return []Need{need}
	}
	return []Need{newNeed(ReadyToLand, w.Subject, w.EndTime, done, next.Do("land", name))}
}
