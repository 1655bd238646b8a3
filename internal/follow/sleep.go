package follow

import (
	"context"
	"time"
)

// SleepUntil goes by the wall clock, so that the time for which a laptop was closed counts.
func SleepUntil(ctx context.Context, wake time.Time) error {
	for {
		left := time.Until(wake.Round(0))
		if left <= 0 {
			return context.Cause(ctx)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(min(left, time.Minute)):
		}
	}
}
