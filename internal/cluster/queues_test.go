package cluster

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"oarlock/internal/run/mirror"
	. "oarlock/internal/testkit"
)

func TestEverySetOfCLIsGetsItsTurnWithinALimitOnPollers(t *testing.T) {
	t.Parallel()
	kinds, sets := []string{"claude", "codex", "copilot", "gemini", "opencode", "qwen"}, []mirror.Needs{nil}
	for _, kind := range kinds {
		for _, set := range sets {
			sets = append(sets, append(slices.Clip(set), kind))
		}
	}
	var queues []string
	for _, set := range sets {
		queues = append(queues, pool("p").taskQueue(set))
	}
	turns := map[string]int{}
	r := newRota(len(kinds)+spareQueues, func(queue string) (func(), error) {
		turns[queue]++
		return func() {}, nil
	})
	defer r.drain()
	now := time.Unix(1, 0)
	for ; len(turns) < len(queues) && now.Unix() < 70; now = now.Add(lookEvery) {
		OK(t, r.want(queues, now))
		Equal(t, "pollers", len(r.polled), 10)
	}
	Equal(t, "queues that had a turn", len(turns), 64)

	clear(turns)
	few := []string{queues[40], queues[41], queues[40]}
	for range 20 {
		now = now.Add(lookEvery)
		OK(t, r.want(few, now))
	}
	Equal(t, "polled", fmt.Sprint(slices.Sorted(maps.Keys(r.polled))), fmt.Sprint(slices.Sorted(slices.Values(few[:2]))))
	Equal(t, "a poller that is within the limit was restarted", turns[few[0]] > 1 || turns[few[1]] > 1, false)
}

func TestADefinedAgentNeedsItsProgramAndTemporalLearnsNoMoreOfIt(t *testing.T) {
	t.Parallel()
	for definition, want := range map[string]string{
		`acp: [kimi, --key, PRIVATE]`:                   "[claude kimi]",
		`acp: [/opt/kimi, PRIVATE]`:                     "[/opt/kimi claude]",
		`acp: [tools/agent, PRIVATE]`:                   "[claude]",
		`command: 'aider PRIVATE < "$FILE"'`:            "[aider claude]",
		`command: 'KEY=PRIVATE exec aider'`:             "[aider claude]",
		`command: 'claude -p PRIVATE'`:                  "[claude]",
		`command: 'PATH=node_modules/.bin bot PRIVATE'`: "[claude]",
		`command: 'cd PRIVATE && aider'`:                "[claude]",
		`command: '~/bin/PRIVATE'`:                      "[claude]",
		`command: '"$BOT" PRIVATE'`:                     "[claude]",
		`command: '. PRIVATE.sh'`:                       "[claude]",
	} {
		p := parse(t, "name: p\nagents: {own: {"+definition+", allow: shell}, backed: {kind: claude, fallback: own}}\n"+`tasks:
  - {id: a, agent: own, review: claude, prompt: x}
  - {id: b, agent: claude, review: own, prompt: x}
  - {id: c, agent: backed, prompt: x}
  - {id: d, agent: claude, tries: 2, review: own, prompt: x}
`)
		short := outline(p)
		lacks(t, inJSON(t, short), "PRIVATE")
		Equal(t, definition, fmt.Sprint(mirror.NeedsOf(&p.Tasks[0])), want)
		Equal(t, definition+", as the workflow sees it", fmt.Sprint(mirror.AllNeeds(&short)), "["+want+"]")
	}
}
