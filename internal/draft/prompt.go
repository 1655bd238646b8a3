package draft

import (
	"encoding/json"
	"fmt"
	"strings"

	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/text"
)

const (
	maxFaults = 16 << 10

	answerForm = "End your answer with the whole plan, as YAML in one fenced block."

	guidance = `Study this repository and write an oarlock plan for that goal. Do not do the work, and change no file.

oarlock runs each task of a plan in a git worktree of its own, runs the task's proof there, and merges the task only if
the proof passes and then verify passes on the merged result. Nobody is there to answer questions.
- Read how the project is set up and tested, and use only commands that work here. Keys in .oarlock.yaml, if there is one,
  are defaults for every plan: do not repeat them.
- Give the plan a short name. Use few tasks, each of which leaves the project working and could be one commit.
- A task's agent sees the repository, its own prompt and the reports of the tasks that it needs; never the goal. Name the
  files and say what done means.
- Give each task a proof that fails before the work and passes after it, and writes that cover its tests too.
- Tasks run in parallel unless needs or overlapping writes keep them apart. Use each for the same change in many places,
  and run for what a command can do.
- A task's agent is one of those installed here: %s.

For example:

name: rate-limits
setup: npm ci
verify: npm test
tasks:
  - id: limiter
    agent: %s
    prompt: |
      Add a token bucket in src/api/limit.ts, with tests in test/limit.test.ts.
    writes: [src/api/**, test/limit.test.ts]
    proof: npm test -- limit
  - id: docs
    needs: [limiter]
    run: npm run docs

This JSON Schema has every key:
%s`
)

func firstPrompt(goal string, installed []string) (string, error) {
	schema, err := json.Marshal(plan.Schema(run.KnownKinds()))
	example := string(run.KnownKinds()[0].Kind)
	if len(installed) > 0 {
		example = installed[0]
	}
	return strings.TrimSpace(goal) + "\n\n" + fmt.Sprintf(guidance, strings.Join(installed, ", "), example, schema) + "\n\n" + answerForm, err
}

func correction(faults error) string {
	return "That plan is not valid. Fix these errors, whose lines count from the start of the plan:\n" +
		text.QuoteBlock(faults.Error(), maxFaults) + "\n\n" + answerForm
}
