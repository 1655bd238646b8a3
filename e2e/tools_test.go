//go:build e2e

package e2e

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/testkit"
)

func TestEveryToolThatACLIOffersIsClassed(t *testing.T) {
	t.Parallel()
	const codeMode = "codex with its default model"
	for _, name := range append(CLIs(), codeMode) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli := strings.Fields(name)[0]
			w := NewWorld(t, cli)
			if config := filepath.Join(w.Home, ".codex", "config.toml"); name == codeMode {
				_, rest, _ := strings.Cut(w.Read(config), "\n")
				w.Write(config, rest)
			}
			lane := w.Model.Script("")
			w.OK("start", "--name", "job", "--agent", cli, "--allow", "shell", "Say hello.")
			w.Finish("job")

			classifier := testkit.Must(kinds.Find(cli))(t).(adapter.Classifier)
			var classes []adapter.ToolClass
			for _, tool := range offeredTools(lane.Requests()[0], w.OK("logs", "job", "--raw")) {
				class := classifier.ClassOf(tool)
				if classes = append(classes, class); class == adapter.Unclassed {
					t.Errorf("%s offers %s: class it in its adapter's tools.go, and guard it if it writes, runs commands or moves the work", cli, tool)
				}
			}
			testkit.Equal(t, "it can edit and run", slices.Contains(classes, adapter.Edits) && slices.Contains(classes, adapter.Runs), true)
		})
	}
}

// offeredTools lists a CLI's own tools, with those that the model must search for or call from a script.
func offeredTools(r mockmodel.Request, log string) (tools []string) {
	var walk func(list gjson.Result)
	walk = func(list gjson.Result) {
		for _, tool := range list.Array() {
			name := tool.Get("name").Str
			switch inner := tool.Get("[tools,functionDeclarations]|@flatten"); {
			case strings.HasPrefix(name, "mcp__"):
			case len(inner.Array()) > 0:
				walk(inner)
			case name == "":
				tools = append(tools, tool.Get("type").Str)
			default:
				tools = append(tools, name)
			}
			for _, m := range regexp.MustCompile(`declare const tools: \{ (\w+)\(`).FindAllStringSubmatch(tool.Get("description").Str, -1) {
				tools = append(tools, m[1])
			}
		}
	}
	walk(r.Body.Get("tools"))
	walk(r.Body.Get("input.#.tools|@flatten"))
	tools = append(tools, stringsOf(gjson.Get(log, `..#(subtype=="init").tools`))...)
	return slices.DeleteFunc(tools, func(tool string) bool { return strings.HasPrefix(tool, "mcp__") })
}
