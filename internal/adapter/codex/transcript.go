package codex

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"oarlock/internal/adapter"
)

const (
	transcriptPart    = 256 << 10 // how much is read from either end of a transcript
	maxTranscriptLine = 32 << 20
	exitedWith        = "Process exited with code "
)

// openTranscript is nil for one that cannot be read, or that is no plain file and so could block.
func openTranscript(path string) (file *os.File, size int64) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, 0
	}
	if file, err = os.Open(path); err != nil {
		return nil, 0
	}
	return file, info.Size()
}

// readPart reads the start of a transcript, or its end. It is empty for one that cannot be read.
func readPart(path string, end bool) []byte {
	file, size := openTranscript(path)
	if file == nil {
		return nil
	}
	defer file.Close()
	var from int64
	if end {
		from = max(0, size-transcriptPart)
	}
	part, _ := io.ReadAll(io.NewSectionReader(file, from, transcriptPart))
	return part
}

func forkedFrom(transcript string) (parent string, read bool) {
	first, _, _ := bytes.Cut(readPart(transcript, false), []byte("\n"))
	return gjson.GetBytes(first, "payload.forked_from_id").Str, len(first) > 0
}

// transcriptOf is "" if there is none here, as for a conversation in a container.
func transcriptOf(home, conversationID string) string {
	paths, _ := filepath.Glob(filepath.Join(home, "sessions", "*", "*", "*", "rollout-*-"+conversationID+".jsonl"))
	if len(paths) == 0 {
		return ""
	}
	return paths[0]
}

// blocked is what the sandbox has done to the commands of one turn.
type blocked struct {
	refusals  []adapter.Refusal
	noSandbox string // what bubblewrap said, if it could not start
}

// blockedIn reads the last turn of a transcript. Codex's stream leaves out a command that its sandbox stops at once.
func blockedIn(transcript string) (b blocked) {
	file, _ := openTranscript(transcript)
	if file == nil {
		return b
	}
	defer file.Close()
	commands := map[string]string{} // by call, until its output comes
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxTranscriptLine)
	for lines.Scan() {
		item := gjson.GetBytes(lines.Bytes(), "payload")
		switch id := item.Get("call_id").Str; item.Get("type").Str {
		case "task_started":
			b = blocked{}
		case "function_call":
			commands[id] = gjson.Get(item.Get("arguments").Str, "cmd").Str
		case "function_call_output":
			header, output, _ := strings.Cut(item.Get("output").Str, "\nOutput:\n")
			if commands[id] != "" && strings.Contains(header, exitedWith) && !strings.Contains(header, exitedWith+"0") {
				b.note(commands[id], output)
			}
			delete(commands, id)
		}
	}
	return b
}

func (b *blocked) note(command, output string) {
	if failure := sandboxFailure(command, output); failure != "" {
		b.noSandbox = failure
	} else if flag := sandboxDenial(output); flag != "" {
		b.refusals = adapter.AddRefusal(b.refusals, adapter.Refusal{Tool: "shell", Input: adapter.Keep(command, inputLimit), Flag: flag})
	}
}

// exactReset improves on the reset that a message stated, which has no seconds and may be missing.
func exactReset(home, conversationID string, stated, now time.Time) time.Time {
	var limits gjson.Result
	for line := range bytes.Lines(readPart(transcriptOf(home, conversationID), true)) {
		if found := gjson.GetBytes(line, "payload.rate_limits"); found.IsObject() {
			limits = found
		}
	}
	best := stated
	for _, window := range []gjson.Result{limits.Get("primary"), limits.Get("secondary")} {
		reset := time.Unix(window.Get("resets_at").Int(), 0).UTC()
		if reset.Sub(stated).Abs() <= time.Minute {
			return reset
		}
		if stated.IsZero() && window.Get("used_percent").Num >= 100 && reset.After(now) && reset.After(best) {
			best = reset
		}
	}
	return best
}
