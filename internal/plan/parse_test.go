package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/problem"
	"oarlock/internal/sandbox"
	"oarlock/internal/text"
)

func testOptions(files ...string) Options {
	return Options{
		File:  "p.yaml",
		Kinds: []adapter.Traits{{Kind: "claude", ReportsCost: true}, {Kind: "codex"}},
		Files: func(_, _ string) ([]string, error) { return files, nil },
	}
}

func parse(t testing.TB, source string, files ...string) *Plan {
	t.Helper()
	p, _, err := Parse([]byte(source), testOptions(files...))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func ids(p *Plan) []string {
	var list []string
	for _, t := range p.Tasks {
		list = append(list, t.ID)
	}
	return list
}

const everyKey = `
name: rate-limits
base: main
after: first
concurrency: 2
verifyConcurrency: 2
budget: 1.50
copy: []
setup: npm ci
setupInputs: [package-lock.json]
cache: [./node_modules/]
format: npm run format
teardown: dropdb
verify: npm test
timeout: 1h
protect: package.json
env: {PORT: "${OARLOCK_PORT}"}
locks: [db]
sandbox: {network: true}
agents:
  builder: {kind: claude, model: sonnet, allow: shell, fallback: second}
  second: {kind: codex, fallback: builder}
  kimi: {acp: [kimi], allow: shell}
  aider: {command: aider, allow: shell}
defaults:
  agent: builder
  proof: make
  env: {A: default, B: default}
tasks:
  - id: 01
    prompt: |
      Add a bucket.
      Keep it small.
    writes: [src/api/**]
    review: second
    attempts: 2
    timeout: 90s
    mayBeEmpty: true
    message: Add limits
    env: {B: 007}
    teardown: ""
    locks: [DB]
  - id: docs
    needs: 01
    each: [a]
    run: true
    writes: []
    proof: ""
    tries: 1
    pick: first
`

func TestParseResolvesEveryKey(t *testing.T) {
	builder := Agent{Name: "builder", Kind: "claude", Model: "sonnet", Allow: adapter.AllowShell}
	author, readingBuilder := builder, builder
	author.Fallback = &Agent{Name: "second", Kind: "codex", Allow: adapter.AllowEdit}
	readingBuilder.Allow = adapter.AllowRead
	want := &Plan{
		Name: "rate-limits", Base: "main", After: "first", Concurrency: 2, VerifyConcurrency: 2, Budget: 1.5,
		Settings: Settings{
			Copy: []string{}, Setup: "npm ci", SetupInputs: []string{"package-lock.json"}, Cache: []string{"node_modules/"},
			Format: "npm run format", Teardown: "dropdb", Verify: "npm test", Protect: []string{"package.json"}, Timeout: text.Duration(time.Hour),
			Env: map[string]string{"PORT": "${OARLOCK_PORT}"}, Locks: []string{"db"}, Sandbox: &sandbox.Policy{Network: true},
		},
		Tasks: []Task{{
			ID: "01", Agent: &author, Prompt: "Add a bucket.\nKeep it small.\n", Writes: []string{"src/api/**"}, Proof: "make",
			Review:   &Agent{Name: "second", Kind: "codex", Allow: adapter.AllowRead, Fallback: &readingBuilder},
			Attempts: 2, Timeout: text.Duration(90 * time.Second), MayBeEmpty: true, Message: "Add limits",
			Env: map[string]string{"A": "default", "B": "007"}, Locks: []string{"db"},
		}, {
			ID: "docs-a", Group: "docs", Item: "a", Needs: []string{"01"}, Run: "true", Writes: []string{}, Attempts: 1,
			Env: map[string]string{"A": "default", "B": "default"}, Teardown: "dropdb",
		}},
	}
	want.Template = map[string]any{
		"agents": map[string]any{
			"builder": map[string]any{"kind": "claude", "model": "sonnet", "allow": "shell", "fallback": "second"},
			"second":  map[string]any{"kind": "codex", "fallback": "builder"},
			"kimi":    map[string]any{"acp": []any{"kimi"}, "allow": "shell"},
			"aider":   map[string]any{"command": "aider", "allow": "shell"},
		},
		"defaults": map[string]any{"agent": "builder", "proof": "make", "env": map[string]any{"A": "default", "B": "default"}},
	}
	same(t, "parsed", parse(t, everyKey), want)
	same(t, "with CRLF", parse(t, strings.ReplaceAll(everyKey, "\n", "\r\n")), want)

	data, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	var back Plan
	if err := json.Unmarshal(data, &back); err != nil {
		t.Fatal(err)
	}
	same(t, "through JSON", &back, want)

	for _, k := range slices.Concat(planKeys(), taskKeys(), agentKeys()) {
		if !strings.Contains(everyKey, k.name+":") {
			t.Errorf("the key %s is accepted, but nothing shows that it is used", k.name)
		}
	}
}

func TestEachKindsOwnFilesAreProtected(t *testing.T) {
	changed := []string{"QWEN.md", "web/.qwen/settings.json", ".github/copilot-instructions.md", ".GitHub/hooks/a.json", "AGENTS.md"}
	free := []string{".github/workflows/ci.yml", "hooks/a.json", "my.qwen"}
	same(t, "protected", new(Plan).Judge(&Task{}, slices.Concat(changed, free)).Paths(), changed)
}

func TestDefaultsOfABarePlan(t *testing.T) {
	p := parse(t, "verify: make\ntasks:\n- {id: a, agent: Claude, prompt: x, locks: [db]}\n- {id: b, needs: [A, a], run: x, locks: cache}\n---\n")
	same(t, "name", p.Name, "p")
	same(t, "concurrency", p.Concurrency, 4)
	same(t, "attempts", []int{p.Tasks[0].Attempts, p.Tasks[1].Attempts}, []int{3, 1})
	same(t, "agent", *p.Tasks[0].Agent, Agent{Name: "claude", Kind: "claude", Allow: adapter.AllowEdit})
	same(t, "needs", p.Tasks[1].Needs, []string{"a"})
	same(t, "verify's locks", p.Locks, []string{"cache", "db"})
	same(t, "proof's time", p.CheckTimeout(&p.Tasks[0]), 30*time.Minute)
}

func TestAliasesAndMergeKeys(t *testing.T) {
	p := parse(t, "tasks:\n- &first {id: a, run: &cmd make, proof: x}\n- {<<: *first, id: b, proof: *cmd}\n")
	same(t, "second task", p.Tasks[1], Task{ID: "b", Run: "make", Proof: "make", Attempts: 1})
}

func TestErrors(t *testing.T) {
	const task = "tasks:\n- id: a\n  run: x\n"
	for _, c := range []struct{ source, want string }{
		{"", "1:1: the plan has no tasks"},
		{"tasks: []", "1:8: the plan has no tasks"},
		{"- id: a", "1:1: a plan must be a mapping"},
		{"tasks: {a: {run: x}}", `1:8: tasks must be a list; start each`},
		{"tasks: [a]", "1:9: a task must be a mapping"},
		{"Tasks: []", `1:1: unknown key "Tasks" in a plan; did you mean "tasks"?`},
		{task + "  proff: x", `4:3: unknown key "proff" in a task; did you mean "proof"?`},
		{task + "  depends_on: x", `did you mean "needs"?`},
		{task + "  verify: x", "it belongs at the top of a plan"},
		{task + "shared: [x]", "it belongs in .oarlock.yaml"},
		{task + "defaults: {needs: a}", "it belongs in a task"},
		{task + "  run: y", `4:3: "run" is given twice; the first is on line 3`},
		{task + "concurrency: 0", `4:14: concurrency must be a whole number, 1 or more, not "0"`},
		{task + "budget: NaN", "budget must be a number of dollars above 0"},
		{task + "budget: 0", "budget must be"},
		{task + "  timeout: 30", `4:12: timeout must be a duration such as 90s or 30m, not "30"`},
		{task + "  mayBeEmpty: maybe", "must be true or false"},
		{task + "  proof: [a, b]", "proof must be one text"},
		{task + "  proof: ! grep TODO x", "4:10: YAML reads a leading ! as a tag"},
		{task + "  proof: echo a: b", "4:16: invalid YAML"},
		{task + "  proof: 'open\n  message: x\n", "4:10: invalid YAML"},
		{"```yaml\n" + task + "```", "remove the Markdown fence"},
		{"name:\u00a0a\n" + task, "line 1 has a no-break space"},
		{task + "\tproof: x", "indent with spaces"},
		{task + "  writes: [*.go]", "4:12: invalid YAML: unknown anchor '.go' referenced; put a value that starts with *"},
		{task + "  message: caf\xe9 au lait", "4:15: not YAML text"},
		{task + `  message: "a\0b"`, "NUL"},
		{task + "---\n" + task, "5:1: a second YAML document"},
		{task + "  writes: [../x]", "4:12: the glob \"../x\" cannot use .."},
		{task + "  writes: [/etc]", "must be relative"},
		{task + "  writes: ['a[']", "left open"},
		{task + "  writes: ['!a']", "cannot exclude"},
		{task + `  writes: ['src\api']`, "must have / between folders"},
		{task + "  writes: ['" + strings.Repeat("{a,b}", 40) + "']", "more than 256 alternatives"},
		{task + "  writes: ['${item}/x']", "${item} has no value"},
		{task + "copy: [../.env]", "only files inside the repository"},
		{task + "base: --orphan", "cannot be a base"},
		{task + "name: my plan", `4:7: "my plan" cannot be a plan's name, which becomes part of a git ref; try "my-plan"`},
		{task + "env: {A-B: c}", "not a variable's name"},
		{task + "env: {OARLOCK_PORT: 1}", "set by oarlock"},
		{task + "env: [A=b]", "env must be a mapping"},
		{task + "- {id: a, run: x}", `4:8: duplicate id "a"; the task on line 2`},
		{task + "- {id: A, run: x}", "letter case"},
		{task + "- {id: ../b, run: x}", "cannot be a task's id"},
		{task + "- {id: b.lock, run: x}", `try "b-lock"`},
		{task + "- {run: x}", "4:3: the task has no id"},
		{task + "- {id: b}", "task b has nothing to do"},
		{task + "- {id: b, run: ' '}", "run is empty"},
		{task + "  agent: claude", "task a has both run and agent"},
		{task + "- {id: b, agent: claude}", "has an agent but no prompt"},
		{task + "- {id: b, prompt: x}", "has a prompt but no agent"},
		{task + "- {id: b, agent: cluade, prompt: x}", `4:18: unknown agent "cluade"; did you mean "claude"?`},
		{task + "agents: {x: {kind: codx}}", `unknown kind "codx"; did you mean "codex"?`},
		{task + "agents: {x: {model: m}}", `the agent "x" has no kind`},
		{task + "agents: {claude: {allow: all}}", "allow must be read, edit or shell"},
		{task + "agents: {claude: {fallback: claude}}", "its own fallback"},
		{task + "- {id: build, run: x}\n- {id: c, run: x, needs: [a, biuld]}", `5:30: needs the unknown task "biuld"; did you mean "build"?`},
		{task + "  needs: b, c", "write several ids as a list"},
		{task + "  needs: [a]", "4:11: needs form a cycle: a -> a"},
		{task + "  needs: c\n- {id: b, run: x, needs: a}\n- {id: c, run: x, needs: b}\n- {id: d, run: x, needs: c}", "4:10: needs form a cycle: a -> c -> b -> a"},
		{task + "  each: [x]\n  needs: a", "5:10: needs form a cycle: a-x -> a -> a-x"},
		{task + "  each: src/*", `"src/*" matches nothing`},
		{task + "  each: []", "each has no items"},
		{task + "  each: [x, x]", `the item "x" twice`},
		{task + "  each: [..]\n  writes: ['${item}/x']", "cannot use .."},
		{"a: &a [*a]", "inside its own anchor"},
	} {
		_, _, err := Parse([]byte(c.source), testOptions())
		invalid, ok := errors.AsType[*InvalidError](err)
		if !ok || len(invalid.Errors) != 1 || !strings.Contains(err.Error(), c.want) || !problem.Is(err, problem.InvalidInput) {
			t.Errorf("%q:\n got %v\nwant one error with %s", c.source, err, c.want)
		}
	}
}

func TestAllErrorsComeAtOnceAndInOrder(t *testing.T) {
	_, _, err := Parse([]byte("tasks:\n- {id: a, run: x, needs: zzz}\n- {id: b, runn: x}\nbudget: lots\n"), testOptions())
	same(t, "message", fmt.Sprint(err), `3 errors:
p.yaml:2:26: needs the unknown task "zzz"
p.yaml:3:11: unknown key "runn" in a task; did you mean "run"?
p.yaml:4:9: budget must be a number of dollars above 0, not "lots"`)
}

func TestWarnings(t *testing.T) {
	const task = "tasks:\n- id: a\n  agent: claude\n  prompt: x\n"
	for source, want := range map[string]string{
		task + "  review: codex":                                "",
		task + "budget: 1":                                      "",
		task + "  review: claude":                               "p.yaml:5:11: the reviewer is the same kind as the author (claude)",
		task + "  review: codex\nbudget: 1":                     "p.yaml:5:11: codex reports no cost",
		task + "budget: 1\nagents: {claude: {fallback: codex}}": "p.yaml:3:10: codex reports no cost",
		task + "  each: [a, b]\n  proof: cat ${item}":           `write "$OARLOCK_ITEM"`,
		task + "setup: x\nsetupInputs: [lock]":                  "without cache",
		task + "env: {A: $OARLOCK_PORT}":                        "is not filled in",
	} {
		_, warnings, err := Parse([]byte(source), testOptions())
		if err != nil || len(warnings) != min(1, len(want)) || !strings.Contains(fmt.Sprint(warnings), want) {
			t.Errorf("%q: got %v, %v; want %q", source, warnings, err, want)
		}
	}
}

func chain(n int) string {
	var b strings.Builder
	b.WriteString("tasks:\n- {id: t0, run: x}\n")
	for i := 1; i < n; i++ {
		fmt.Fprintf(&b, "- id: t%d\n  run: make part%d\n  needs: [t%d]\n  writes: [src/%d/**]\n  proof: make test\n", i, i, i-1, i)
	}
	return b.String()
}

func numbers(n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprint(i)
	}
	return "[" + strings.Join(list, ",") + "]"
}

func TestLimits(t *testing.T) {
	t.Parallel()
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 99; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%[3]d, *a%[3]d]\n", i, i, i-1)
	}
	for _, c := range []struct{ source, want string }{
		{bomb, "with its aliases written out, the file is larger than the limit of 4MiB"},
		{strings.Repeat("#", int(MaxSize)+1), "larger than the limit of 4MiB"},
		{strings.Repeat("[", 50) + strings.Repeat("]", 50), "nested more than 32 deep"},
		{strings.Repeat("[", 1<<20), "depth"},
		{chain(MaxTasks + 1), "more than the limit of 10,000 tasks"},
		{"tasks: [{id: a, run: x, each: " + numbers(MaxTasks+1) + "}]", "more than the limit of 10,000 tasks"},
		{"tasks: [{id: a, run: " + strings.Repeat("x", 1<<20) + ", each: " + numbers(99) + "}]", "limit of 64MiB"},
		{strings.ReplaceAll(chain(500), "[t", "[u"), "and 399 more"},
		{strings.Replace(chain(500), "t0,", "t0, needs: t499,", 1), "t483 -> (481 more) -> t1 -> t0"},
	} {
		if _, _, err := Parse([]byte(c.source), testOptions()); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%.40q: got %.300v, want %s", c.source, err, c.want)
		}
	}
}

func TestEach(t *testing.T) {
	p := parse(t, `
tasks:
- id: fix
  each: pkg/*/
  agent: claude
  prompt: Fix ${item}.
  message: Fix ${item}
  writes: ["${item}/**"]
  env: {DIR: "${item}"}
- {id: test, each: pkg/*/, needs: ["fix-${item}"], run: x}
- {id: fix-a-b, needs: [fix], run: x}
`, "pkg/a b/x", "pkg/A-B/x", `pkg/it's "$(x)"/y/z`, "pkg/[id]{a,b}*/x", "pkg/yarn.lock/x", "pkg/.../x", "pkg/README", "other/x")

	same(t, "ids", ids(p)[:6], []string{"fix-item", "fix-A-B-2", "fix-id-a-b", "fix-a-b-3", "fix-it-s-x", "fix-yarn-lock"})
	quoted := &p.Tasks[4]
	same(t, "prompt", quoted.Prompt, `Fix pkg/it's "$(x)".`)
	same(t, "message", quoted.Message, `Fix pkg/it's "$(x)"`)
	same(t, "environment", p.Environment(quoted), []string{`DIR=pkg/it's "$(x)"`, `OARLOCK_ITEM=pkg/it's "$(x)"`})
	same(t, "an item matches only itself", p.Judge(&p.Tasks[2], []string{"pkg/[id]{a,b}*/x", "pkg/ia/x"}), Violations{{RuleWrites, "pkg/ia/x"}})
	same(t, "item by item", p.Tasks[9].Needs, []string{"fix-a-b-3"})
	same(t, "a group's members", NewGraph(p).Needs(12), []int{0, 1, 2, 3, 4, 5})

	p = parse(t, "tasks: [{id: f, each: '**/*.go', run: x}]", "b/main.go", "a/main.go", "a/go.mod")
	same(t, "one name twice", ids(p), []string{"f-main.go", "f-main.go-2"})
}

func TestNeedingAGroupStaysSmall(t *testing.T) {
	t.Parallel()
	p := parse(t, fmt.Sprintf("tasks:\n- {id: a, run: x, each: %s}\n- {id: b, run: x, each: %[1]s, needs: a}", numbers(MaxTasks/2)))
	edges := 0
	for _, needs := range NewGraph(p).needs {
		edges += len(needs)
	}
	same(t, "edges", edges, 15_000)
}

func TestConfigGivesDefaults(t *testing.T) {
	opts := testOptions()
	var err error
	opts.Config, err = ParseConfig(ConfigFile, []byte(`
setup: npm ci
verify: npm test
budget: 5
protect: [ci/]
shared: [go.sum]
env: {A: repo, B: repo}
agents: {builder: {kind: claude, allow: shell}, second: {kind: claude}}
defaults: {attempts: 5, review: second}
`), opts.Kinds)
	if err != nil {
		t.Fatal(err)
	}
	same(t, "alone", []any{opts.Config.Setup, opts.Config.Shared, opts.Config.Environment(nil)},
		[]any{"npm ci", []string{"go.sum"}, []string{"A=repo", "B=repo"}})

	p, _, err := Parse([]byte("verify: ''\nprotect: [x]\nenv: {B: plan}\nagents: {second: {kind: codex}}\ntasks: [{id: a, agent: builder, prompt: x}]"), opts)
	if err != nil {
		t.Fatal(err)
	}
	same(t, "settings", p.Settings, Settings{
		Setup: "npm ci", Protect: []string{"ci/", "x"}, Env: map[string]string{"A": "repo", "B": "plan"}, Timeout: DefaultTimeout,
	})
	same(t, "task", []any{p.Budget, p.Tasks[0].Attempts, p.Tasks[0].Review.Kind}, []any{5.0, 5, adapter.Kind("codex")})

	p, _, err = Single(Request{Name: "fix", Agent: "builder", Model: "opus", Prompt: "a: ${item}", Proof: "make", Budget: 0.25}, opts)
	if err != nil {
		t.Fatal(err)
	}
	same(t, "one task", []any{p.Name, p.Verify, p.Budget, p.Tasks[0].Prompt, p.Tasks[0].Proof, *p.Tasks[0].Agent},
		[]any{"fix", "npm test", 0.25, "a: ${item}", "make", Agent{Name: "builder", Kind: "claude", Model: "opus", Allow: adapter.AllowShell}})
	_, _, err = Single(Request{Agent: "bilder", Prompt: "x"}, opts)
	same(t, "unknown agent", fmt.Sprint(err), `unknown agent "bilder"; did you mean "builder"?`)

	_, err = ParseConfig(ConfigFile, []byte("tasks: []"), nil)
	same(t, "tasks", fmt.Sprint(err), `.oarlock.yaml:1:1: unknown key "tasks" in .oarlock.yaml; it belongs at the top of a plan`)
	if _, err := ParseConfig(ConfigFile, []byte("# nothing yet\n"), nil); err != nil {
		t.Error(err)
	}
}

func TestEnvironment(t *testing.T) {
	s := Settings{Env: map[string]string{"URL": "db_${OARLOCK_SLOT}:${OARLOCK_PORT}", "PASSWORD": "a$b${c}", "A": "plan"}}
	same(t, "environment", s.Environment(&Task{Env: map[string]string{"A": "task"}}, "OARLOCK_PORT=4100", "OARLOCK_SLOT=2"),
		[]string{"A=task", "PASSWORD=a$b${c}", "URL=db_2:4100", "OARLOCK_PORT=4100", "OARLOCK_SLOT=2"})
}

const grouped = "tasks:\n- {id: end, run: x}\n- {id: fix, each: [a, b], needs: end, agent: codex, prompt: x}\n- {id: docs, needs: fix, run: x}\n- {id: other, run: x}"

func TestOnly(t *testing.T) {
	p := parse(t, grouped)
	for id, want := range map[string][]string{
		"DOCS":  {"end", "fix-a", "fix-b", "docs"},
		"fix":   {"end", "fix-a", "fix-b"},
		"fix-b": {"end", "fix-b"},
		"other": {"other"},
	} {
		only, err := p.Only([]string{id})
		if err != nil {
			t.Fatal(err)
		}
		same(t, id, ids(only), want)
	}
	_, err := p.Only([]string{"doc"})
	same(t, "unknown id", []any{problem.Of(err).Code, problem.Of(err).Hint}, []any{problem.UnknownName, `did you mean "docs"?`})
}

func TestMermaid(t *testing.T) {
	same(t, "graph", parse(t, grouped).Mermaid(), `flowchart TD
  t0["end"]
  t3["docs"]
  t4["other"]
  subgraph t5 ["fix"]
    t1["fix-a (codex)"]
    t2["fix-b (codex)"]
  end
  t0 --> t1
  t0 --> t2
  t5 --> t3
`)
}

func FuzzParse(f *testing.F) {
	f.Add(everyKey)
	f.Add(grouped)
	f.Add("tasks:\n- &a {id: a, each: '**', run: x, writes: ['${item}']}\n- {<<: *a, id: b, needs: ['a-${item}']}")
	f.Fuzz(func(t *testing.T, source string) {
		p, _, err := Parse([]byte(source), testOptions("a/b", "a/c d"))
		if err != nil {
			if invalid, ok := errors.AsType[*InvalidError](err); !ok || invalid.Errors[0].Line == 0 {
				t.Fatalf("an error with no place: %v", err)
			}
			return
		}
		facts := Facts{Tasks: slices.Repeat([]State{{Status: Pending}}, len(p.Tasks))}
		if len(NewGraph(p).Next(facts).Start) == 0 {
			t.Fatal("nothing starts")
		}
	})
}

func BenchmarkParse10000Tasks(b *testing.B) {
	source := chain(MaxTasks)
	b.ReportAllocs()
	for b.Loop() {
		parse(b, source)
	}
}
