package job

import (
	"time"

	"oarlock/internal/backend"
	"oarlock/internal/job/reason"
	"oarlock/internal/limit"
)

// gather adds to what was seen of a launch's end, and returns what a person should know beside its verdict.
func gather(j *Job, seen sighting) (f reason.Facts, warnings []string) {
	seen.output.Drain()
	f = seen.Facts
	f.Timeout, f.Stall = j.timeout(j.Last().Setup), j.Spec.Stall
	f.Rebooted = j.Shim.Rebooted() || j.Last().Handle.Process.Rebooted()
	code := 1
	if f.Exit.Code != nil {
		code = *f.Exit.Code
	}
	if f.Cut == reason.CutLingering {
		code, warnings = 0, []string{"the coding CLI did not exit after its result, so it was ended"}
	}
	if err := seen.output.Uncapped; err != nil {
		warnings = append(warnings, "its log could not be kept under --max-log: "+err.Error())
	}
	if backend.HasGap(j.LogPath) {
		warnings = append(warnings, "some of its output could not be written to its log, as on a full disk")
	}
	if stream := seen.output.Stream; stream != nil {
		f.Outcome, f.Finished = new(stream.Outcome(code, time.Now())), stream.Progress().Finished
		if err := limit.Reclassify(f.Outcome.Failure); err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	if !f.Succeeded() {
		f.LastLines, f.FullDisk = seen.output.LastLines(), reason.FullDisk(j.Dir(), j.LogPath)
	}
	return f, warnings
}

func statusOf(f reason.Facts) Status {
	switch {
	case f.Succeeded():
		return Succeeded
	case f.Stopped():
		return Stopped
	case f.Lost():
		return Lost
	}
	return Failed
}

func (j *Job) timeout(setup bool) time.Duration {
	if setup {
		return j.Spec.SetupTimeout
	}
	return j.Spec.Timeout
}
