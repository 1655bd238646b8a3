package plan

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v4"
)

func readFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// fitsSchema validates a plan as an editor would.
func fitsSchema(t *testing.T, source string) error {
	t.Helper()
	var schema jsonschema.Schema
	var instance any
	data, err := json.Marshal(Schema(testOptions().Kinds))
	if err != nil || json.Unmarshal(data, &schema) != nil {
		t.Fatal("the schema is not JSON")
	}
	if err := yaml.Unmarshal([]byte(source), &instance); err != nil {
		return err
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return resolved.Validate(instance)
}

func TestSchemaAgreesWithParse(t *testing.T) {
	const task = "tasks:\n- id: a\n  run: x\n"
	sources := []string{everyKey, grouped, "name: a", "tasks: []", "tasks: [{run: x}]", task + "  agent: claude", task + "  nonsense: 1",
		task + "nonsense: 1", task + "defaults: {id: b}", task + "agents: {a: {acp: [a], allow: shell}, b: {kind: a, allow: shell}}",
		task + "agents: {claude: {allow: all}}"}
	// Each key in turn, with values of each sort. Parse knows more, but the schema must never refuse what Parse takes.
	for prefix, keys := range map[string][]key{task: planKeys(), task + "  ": taskKeys()} {
		for _, k := range keys {
			for _, value := range []string{"a", "2", "1.5", "true", "1h30m", "[b]", "{}", "{A: 1}"} {
				source := prefix + k.name + ": " + value
				if _, _, err := Parse([]byte(source), testOptions("a")); err == nil {
					sources = append(sources, source)
				}
			}
			sources = append(sources, prefix+k.name+": [[]]")
		}
	}
	for _, source := range sources {
		_, _, parsed := Parse([]byte(source), testOptions("a"))
		if fits := fitsSchema(t, source); (parsed == nil) != (fits == nil) {
			t.Errorf("%q:\n Parse says %v\n the schema says %v", source, parsed, fits)
		}
	}
}

func checkSample(t *testing.T, source string) {
	t.Helper()
	_, warnings, err := Parse([]byte(source), testOptions("internal/store/db.go", "packages/web/package.json"))
	if fits := fitsSchema(t, source); err != nil || fits != nil || len(warnings) > 0 {
		t.Errorf("%.60q: %v, %v, %v", source, err, fits, warnings)
	}
}

func TestExamples(t *testing.T) {
	files, _ := filepath.Glob("../../examples/*.yaml")
	if len(files) < 3 {
		t.Fatalf("found only %v", files)
	}
	for _, file := range files {
		checkSample(t, readFile(t, file))
	}
}

func TestReference(t *testing.T) {
	page := readFile(t, "../../docs/plan-file.md")
	for _, keys := range [][]key{planKeys(), taskKeys(), agentKeys(), configKeys(), sandboxKeys()} {
		for _, k := range keys {
			if !strings.Contains(page, "`"+k.name+"`") {
				t.Errorf("the reference lacks %s", k.name)
			}
		}
	}
	page += readFile(t, "../../docs/write-a-plan.md")
	samples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1)
	same(t, "samples", len(samples), 4)
	for _, sample := range samples {
		if strings.Contains(sample[1], "tasks:") {
			checkSample(t, sample[1])
		} else if _, err := ParseConfig(ConfigFile, []byte(sample[1]), testOptions().Kinds); err != nil {
			t.Error(err)
		}
	}
}
