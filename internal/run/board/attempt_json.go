package board

import "encoding/json"

// attemptFields is an Attempt without its methods.
type attemptFields Attempt

// storedAttempt is how the store, a cluster's history and its remote have an attempt: with flags for its phase and its cause.
type storedAttempt struct {
	attemptFields
	Worked  bool `json:"worked,omitzero"`
	Proven  bool `json:"proven,omitzero"`
	Retry   bool `json:"retry,omitzero"`
	Recheck bool `json:"recheck,omitzero"`
	ByHand  bool `json:"byHand,omitzero"`
}

// MarshalJSON writes the stored form.
func (a Attempt) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedAttempt{
		attemptFields: attemptFields(a), Worked: a.Phase != Working, Proven: a.Phase == Proven,
		Retry: a.Cause == AfterFailure, Recheck: a.Cause.OnlyChecks(), ByHand: a.Cause == ByHand,
	})
}

// UnmarshalJSON reads the stored form.
func (a *Attempt) UnmarshalJSON(data []byte) error {
	var stored storedAttempt
	err := json.Unmarshal(data, &stored)
	*a = Attempt(stored.attemptFields)
	switch {
	case stored.Proven:
		a.Phase = Proven
	case stored.Worked:
		a.Phase = Proving
	}
	switch {
	case stored.ByHand:
		a.Cause = ByHand
	case stored.Recheck:
		a.Cause = Rechecked
	case stored.Retry:
		a.Cause = AfterFailure
	}
	return err
}
