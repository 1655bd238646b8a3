// Package problem is the error that a user or a script acts on: a stable code, the cause and the next step.
package problem

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"oarlock/internal/value"
)

// Code names a kind of problem in --json output. A package may declare codes of its own; those exit 1.
type Code string

// The codes that choose an exit status other than 1, and the general ones.
const (
	Failed  Code = "failed"   // the work failed
	Unknown Code = "internal" // an error that nobody gave a code

	Usage        Code = "usage"
	InvalidInput Code = "invalid_input"
	UnknownName  Code = "unknown_name"

	ClaimHeld  Code = "claim_held"
	JobRunning Code = "job_running"
	LockBusy   Code = "lock_busy"
	NameTaken  Code = "name_taken"

	Timeout Code = "timeout"

	DiskPressure Code = "disk_pressure_unrecoverable"
)

// ExitStatus is the one place where a problem becomes the program's exit status.
func (c Code) ExitStatus() int {
	switch c {
	case Usage, InvalidInput, UnknownName:
		return 2
	case ClaimHeld, JobRunning, LockBusy, NameTaken:
		return 3
	case Timeout:
		return 124
	default:
		return 1
	}
}

// Error is a problem. Message gives the cause and Hint the next step.
type Error struct {
	Code    Code
	Message string
	Hint    string
	cause   error
}

// New formats the message as fmt.Errorf does, so %w keeps a cause.
func New(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), cause: err}
}

// WithHint adds the next step.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.cause }

// Sentence is the cause and the next step together.
func (e *Error) Sentence() string {
	switch {
	case e.Hint == "":
		return e.Message
	case strings.Contains(e.Message, "\n"):
		return e.Message + "\n" + e.Hint
	}
	return e.Message + "; " + e.Hint
}

// MarshalJSON writes null for no hint.
func (e *Error) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]any{"code": e.Code, "message": e.Message, "hint": value.Text(e.Hint)})
}

// Reply is how a problem travels between processes, and what --json prints for one. Error is nil if all went well.
type Reply struct {
	Error *Error `json:"error,omitzero"`
}

// ReplyTo describes any error, or none.
func ReplyTo(err error) Reply {
	if err == nil {
		return Reply{}
	}
	return Reply{Of(err)}
}

// Err is the reply's problem as an error.
func (r Reply) Err() error {
	if r.Error == nil {
		return nil
	}
	return r.Error
}

// Problem makes an Error a Source.
func (e *Error) Problem() *Error { return e }

// Source is an error type with fields of its own that can also describe itself as a problem.
type Source interface {
	error
	Problem() *Error
}

// Of describes any error as a problem. Text that wraps the source stays in the message.
func Of(err error) *Error {
	source, ok := errors.AsType[Source](err)
	if !ok {
		return &Error{Code: Unknown, Message: err.Error(), cause: err}
	}
	p := *source.Problem()
	if err.Error() != source.Error() {
		p.Message = err.Error()
	}
	return &p
}

// Is reports whether err is a problem with that code.
func Is(err error, code Code) bool {
	return err != nil && Of(err).Code == code
}
