package job

import (
	"errors"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"oarlock/internal/adapter"
	"oarlock/internal/backend"
	"oarlock/internal/config"
)

// gather collects what judge needs of a launch's end, and what a person should know beside its verdict.
func gather(j *Job, seen sighting) (f facts, warnings []string) {
	seen.output.drain()
	f = facts{spec: j.Spec, exit: seen.exit, cut: seen.cut, terminated: seen.terminated, rebooted: j.Shim.Rebooted()}
	if j.Last().Setup {
		f.spec.Timeout = j.Spec.SetupTimeout
	}
	f.rebooted = f.rebooted || j.Last().Handle.Process.Rebooted()
	code := 1
	if seen.exit.Code != nil {
		code = *seen.exit.Code
	}
	if seen.cut == cutLingering {
		code, warnings = 0, []string{"the coding CLI did not exit after its result, so it was ended"}
	}
	if err := seen.output.uncapped; err != nil {
		warnings = append(warnings, "its log could not be kept under --max-log: "+err.Error())
	}
	if backend.HasGap(j.LogPath) {
		warnings = append(warnings, "some of its output could not be written to its log, as on a full disk")
	}
	if stream := seen.output.stream; stream != nil {
		f.outcome, f.finished = new(stream.Outcome(code, time.Now())), stream.Progress().Finished
		if err := reclassify(f.outcome.Failure); err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	if statusOf(f) != Succeeded {
		f.lastLines, f.fullDisk = lastOwnLines(j, seen.output), fullDisk(j.Dir(), j.LogPath)
	}
	return f, warnings
}

// reclassify applies the user's own patterns.
func reclassify(failure *adapter.Failure) error {
	if failure == nil {
		return nil
	}
	settings, _ := config.Load() // the launch has been warned of a broken file
	var patterns []adapter.Pattern
	for _, p := range settings.LimitPatterns {
		patterns = append(patterns, adapter.Pattern{Class: adapter.FailureClass(strings.ToLower(p.Class)), Pattern: p.Pattern})
	}
	return failure.Reclassify(patterns, time.Now())
}

// lastOwnLines are the launch's last lines. An agent's events are left out: they quote its tools and its model.
func lastOwnLines(j *Job, output *follower) []string {
	const window = 256 << 10
	log, err := openLog(j.LogPath)
	if err != nil {
		return nil
	}
	defer log.Close()
	var lines []string
	keep := func(line []byte) error {
		if output.stream == nil || line[0] != '{' {
			lines = append(lines, plainText(line[:min(len(line), 2000)]))
		}
		return nil
	}
	from, end := j.Last().LogFrom, output.lines.offset
	if output.emptied {
		from = 0
	}
	reader := lineReader{offset: max(from, end-window), skipping: end-window > from}
	_ = errors.Join(reader.read(log, end, keep), reader.flush(keep)) // fewer lines only mean fewer hints
	return lines
}

func fullDisk(paths ...string) string {
	for _, path := range paths {
		var disk unix.Statfs_t
		if unix.Statfs(path, &disk) == nil && disk.Blocks > 0 && disk.Bavail == 0 && disk.Flags&readOnlyDisk == 0 && disk.Bfree < disk.Blocks/10 {
			return path
		}
	}
	return ""
}

// readOnlyDisk is ST_RDONLY on Linux and MNT_RDONLY on macOS.
const readOnlyDisk = 1
