package follow

import "time"

// The times of following. Only a test build can shorten them, with Paced.
const (
	// ProbeEvery makes 40 requests an hour, however many pull requests are followed.
	ProbeEvery = 90 * time.Second
	// settleTime is how long a pull request must stay as it is before anything is done about it, so that a burst of comments
	// makes one round, and a quick check is not taken for all of them. A pull request that never rests waits longestSettle.
	settleTime    = time.Minute
	longestSettle = 5 * time.Minute
	// checksTime is how long checks have to begin, after a push or a re-run.
	checksTime = 5 * time.Minute
	// mergeTime is how long a pull request may stay in the forge's merge queue.
	mergeTime = 2 * time.Hour
	// issueEvery is how often the issue of unfinished work is read, and workEvery the work itself, which takes no request.
	issueEvery = 5 * time.Minute
	workEvery  = 5 * time.Second

	longestBackOff = 15 * time.Minute
)

// RetryTime is when to try again after so many failures in a row, the last of which asked for no request before notBefore.
func RetryTime(now time.Time, failures int, notBefore time.Time) time.Time {
	at := now.Add(Paced(min(ProbeEvery/2<<min(failures, 10), longestBackOff)))
	if notBefore.After(at) {
		return notBefore
	}
	return at
}
