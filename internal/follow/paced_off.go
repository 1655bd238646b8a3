//go:build !failpoints

package follow

import "time"

// Paced is d. A test build may shorten it.
func Paced(d time.Duration) time.Duration { return d }
