//go:build failpoints

package follow

import (
	"os"
	"strconv"
	"time"
)

// Paced is d divided by $OARLOCK_SPEEDUP.
func Paced(d time.Duration) time.Duration {
	speedup, _ := strconv.Atoi(os.Getenv("OARLOCK_SPEEDUP"))
	return d / time.Duration(max(speedup, 1))
}
