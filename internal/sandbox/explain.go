package sandbox

import (
	"regexp"
	"slices"
	"strings"
)

// Explain says how the sandbox may have made a script fail, and which key widens it. env is what it would have had without one.
// What a command prints proves nothing, so this is only ever a hint.
func (p *Policy) Explain(script string, lastLines, env, given []string) string {
	const mostLines = 200
	output := strings.Join(lastLines[max(0, len(lastLines)-mostLines):], "\n")
	said := func(pattern string) bool { return regexp.MustCompile("(?i)" + pattern).MatchString(output) }
	words := regexp.MustCompile(`\w+`).FindAllString(output+" "+script, -1)
	withheld := slices.IndexFunc(env, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return len(name) > 3 && name != "HOME" && name != "TMPDIR" && slices.Contains(words, name) &&
			!slices.Contains(given, name) && !slices.Contains(p.Env, name) && !harmless(name, value, true)
	})
	home := lookup(env)("HOME")
	switch {
	case !p.Network && said(`network is unreachable|connection refused|(could not|couldn't|failed to) (resolve|connect)|name resolution|no such host|`+
		`name or service not known|dial (tcp|udp|unix)|\b(ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ENETUNREACH)\b`):
		return "it ran in the sandbox, with no network; allow that with: sandbox: {network: true}"
	case said(`read-only file system|\bEROFS\b|device or resource busy|operation not permitted`):
		return "it ran in the sandbox, which writes only to its worktree; allow more with: sandbox: {write: [PATH]}"
	case withheld >= 0:
		name, _, _ := strings.Cut(env[withheld], "=")
		return "it ran in the sandbox, without $" + name + "; let that in with: sandbox: {env: [" + name + "]}"
	case len(home) > 1 && strings.Contains(output, home+"/") && said(`no such file|not found|nonexistent|\bENOENT\b`):
		return "it ran in the sandbox, which hides your home; show a part with: sandbox: {read: [PATH]}, or write"
	}
	return "it ran in the sandbox; if it passes outside, widen sandbox with read, write, env or network"
}
