package plan

import (
	"fmt"
	"strings"
	"testing"

	"oarlock/internal/sandbox"
)

func TestSandboxKey(t *testing.T) {
	const task = "\ntasks: [{id: a, agent: claude, prompt: x}]"
	for source, want := range map[string]*sandbox.Policy{
		"sandbox: false": nil, "sandbox: true": {}, "sandbox: {}": {},
		"sandbox: {write: [~/.gradle/], read: /data, env: [A], network: true}": {Write: []string{"~/.gradle"}, Read: []string{"/data"}, Env: []string{"A"}, Network: true},
	} {
		same(t, source, parse(t, source+task).Sandbox, want)
		same(t, "the schema", fitsSchema(t, source+task), nil)
	}
	opts := testOptions()
	opts.Config, _ = ParseConfig(ConfigFile, []byte("sandbox: {env: [A]}"), opts.Kinds)
	for source, want := range map[string]string{
		"name: a":                          "[] <nil>",
		"sandbox: true":                    "[] <nil>",
		"sandbox: false":                   "allows more than the sandbox in .oarlock.yaml",
		"sandbox: {network: true}":         "allows more than the sandbox in .oarlock.yaml",
		"agents: {claude: {allow: shell}}": `the agent "claude" has allow: shell`,
		"sandbox: maybe":                   "must be true, false or a mapping",
		"sandbox: {write: [build]}":        "not an absolute path",
		"sandbox: {write: [/]}":            "confines nothing",
		"sandbox: {env: [A=b]}":            "not a variable's name",
		"sandbox: {netwerk: true}":         `did you mean "network"`,
	} {
		_, warnings, err := Parse([]byte(source+task), opts)
		if got := fmt.Sprintf("%v %v", warnings, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}
