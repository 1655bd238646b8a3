package forge

import (
	"errors"
	"time"

	"oarlock/internal/problem"
)

const (
	Missing       problem.Code = "gh_missing"
	LoggedOut     problem.Code = "gh_logged_out"
	Refused       problem.Code = "gh_failed"
	NotFound      problem.Code = "not_on_forge"
	Busy          problem.Code = "checks_running"
	HeadMoved     problem.Code = "head_moved"
	Unmergeable   problem.Code = "unmergeable"
	NotHandedOver problem.Code = "not_handed_over"
)

// TransientError is a failure that time may cure: a dead network, an error of the server or a rate limit.
type TransientError struct {
	// RetryAt is the time before which the forge wants no request. It is zero if the forge named none.
	RetryAt time.Time
	Message string
}

func (e *TransientError) Error() string { return e.Message }

// Problem makes it a problem.Source.
func (e *TransientError) Problem() *problem.Error {
	p := problem.New(Refused, "%w", e)
	if e.RetryAt.IsZero() {
		return p.WithHint("try again later")
	}
	return p.WithHint("try again after %s", e.RetryAt.Local().Format(time.TimeOnly))
}

// Transient reports whether err is worth waiting out, and until when if the forge has said so.
func Transient(err error) (retryAt time.Time, ok bool) {
	if e, ok := errors.AsType[*TransientError](err); ok {
		return e.RetryAt, true
	}
	return time.Time{}, false
}
