package job

import "oarlock/internal/job/log"

// Log is the job's output.
func (j *Job) Log() log.Log {
	l := log.Log{Path: j.LogPath, Ended: j.Status.Ended()}
	for _, launch := range j.History {
		l.Launches = append(l.Launches, launch.LogFrom)
	}
	if cli := j.CLI(); cli != nil && !j.Spec.Agent.Interactive {
		l.NewStream = cli.NewStream
	}
	return l
}

// Output is the head and the tail of the latest launch's output in at most limit bytes, as a person would read it.
func (j *Job) Output(limit int) (string, error) {
	if j.Next != nil {
		return "", nil
	}
	return j.Log().Excerpt(j.Last().LogFrom, limit)
}
