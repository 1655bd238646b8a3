package follow

import "oarlock/internal/store"

// Record gives work a follower that has no job, for a test to step through by a clock of its own.
func Record(st *store.Store, of store.Subject, job string) error {
	return st.Write((&Following{Work: of, Job: job, Options: Options{Rounds: DefaultRounds}}).insert)
}
