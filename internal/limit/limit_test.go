package limit

import (
	"testing"
	"time"

	"oarlock/internal/testkit"
)

func TestTheNextTryFollowsTheResetOrBacksOff(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	for name, c := range map[string]struct {
		reset, since time.Time
		want         time.Duration
	}{
		"in three days":     {now.Add(72 * time.Hour), now, 72*time.Hour + time.Minute},
		"in seconds":        {now.Add(3 * time.Second), now, 4 * time.Second},
		"just passed":       {now.Add(-time.Second), now, 5 * time.Second},
		"passed and lasts":  {now.Add(-4 * time.Minute), now, 4 * time.Minute},
		"unnamed":           {time.Time{}, now, time.Minute},
		"unnamed and lasts": {time.Time{}, now.Add(-5 * time.Hour), 30 * time.Minute},
	} {
		testkit.Equal(t, name, nextTry(c.reset, c.since, now).Sub(now), c.want)
	}
}
