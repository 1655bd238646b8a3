package plan

import (
	"slices"
	"testing"
)

func TestACommandExecutesTheFilesThatItRunsByTheirPaths(t *testing.T) {
	for script, want := range map[string][]string{
		"sh check.sh":                           {"check.sh"},
		"./check && bash -eu 'ci/more.sh' x.sh": {"check", "ci/more.sh"},
		"CI=1 timeout 5m python3 tools/run.py":  {"tools/run.py"},
		`"$PWD/check"`:                          {"check"},
		"sh < check.sh":                         {"check.sh"},
		"bash -c 'node test.js'":                {"test.js"},
		"cd web && sh check.sh":                 {"check.sh", "web/check.sh"},
		". ./check.sh":                          {"check.sh"},
		". ./lib.sh && greet":                   nil,
		"python -m pytest tests/test_a.py":      nil,
		"grep -q done notes.txt":                nil,
		"go test ./...":                         nil,
		"if (":                                  nil,
	} {
		if got := ReadCommand(script).Executes; !slices.Equal(got, want) {
			t.Errorf("%s executes %q, want %q", script, got, want)
		}
	}
}
