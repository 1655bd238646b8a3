package forge

import (
	"regexp"
	"slices"
	"strings"

	"oarlock/internal/text"
)

// usefulEnd is what led up to the last error in a log of GitHub Actions. Uploads and clean-up follow that, often for pages.
func usefulEnd(log string) string {
	const errorMark, maxLine = "##[error]", 1000
	if i := strings.LastIndex(log, errorMark); i >= 0 {
		line, _, _ := strings.Cut(log[i:], "\n")
		log = log[:i+len(line)]
	}
	// Each line's time, colours, and the marks of a group.
	noise := regexp.MustCompile(`^\x{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[0-9;?]*[ -/]*[@-~]|##\[(end)?group\]`)
	var kept []string
	for room := MaxLog; log != ""; {
		start := strings.LastIndexByte(log, '\n')
		line := text.Cap(text.Clean(noise.ReplaceAllString(log[start+1:], "")), maxLine)
		if log = log[:max(start, 0)]; strings.TrimSpace(line) == "" {
			continue
		}
		if room -= len(line) + 1; room < 0 {
			break
		}
		kept = append(kept, line)
	}
	slices.Reverse(kept)
	return strings.Join(kept, "\n")
}
