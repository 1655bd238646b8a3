//go:build !race

package run_test

import (
	"testing"

	"oarlock/internal/plan"
	"oarlock/internal/run/board"
)

func TestOneMoreLaunchDecidesARejectedToken(t *testing.T) {
	w := newWorld(t)
	w.useClaude()
	r := w.run(board.Failed, `
concurrency: 2
tasks:
  - {id: refreshed, agent: claude, prompt: "@say fine\n@fail Please run /login\n@next\n@sh touch a"}
  - {id: revoked, agent: claude, prompt: "@fail API Error: 401 Unauthorized\n@next\n@fail API Error: 401 Unauthorized"}`)
	r.task("refreshed", plan.Done, 1)
	r.task("revoked", plan.Failed, 1, "login")
}
