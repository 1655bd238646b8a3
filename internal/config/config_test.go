package config_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"oarlock/internal/config"
	"oarlock/internal/problem"
	. "oarlock/internal/testkit"
)

func load(t *testing.T, content string) (config.User, error) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	OK(t, os.MkdirAll(filepath.Dir(config.Path()), 0o700))
	OK(t, os.WriteFile(config.Path(), []byte(content), 0o600))
	return config.Load()
}

func TestSettingsAsPeopleSaveThem(t *testing.T) {
	user := Must(load(t, "\ufeffkeepAwake: no\r\nminFree: 1g\r\nolderThan: 7d\r\n"))(t)
	Equal(t, "keepAwake", user.KeepAwake, false)
	Equal(t, "minFree", user.MinFree, 1<<30)
	Equal(t, "olderThan", time.Duration(user.OlderThan), 7*24*time.Hour)
	Equal(t, "a default", user.AutoGC, true)

	for _, empty := range []string{"", "# nothing yet\n", "---\n"} {
		Equal(t, "minFree of "+empty, Must(load(t, empty))(t).MinFree, 2<<30)
	}
}

func TestBadSettingsNameTheCause(t *testing.T) {
	for content, cause := range map[string]string{
		"keepawake: false":              "keepawake is not a setting",
		"dailyBudget: $1":               "`$1` is not a plain number",
		"maxAgents: 0":                  "whole number from 1",
		"maxAgents: -1":                 "whole number from 1",
		"prices: {big: {input: 1}}":     "a price is",
		"autoGC: no\n---\nmaxAgents: 1": "second document",
		"minFree: lots":                 `"lots" is not a size`,
		"olderThan: 30":                 `"30" is not a duration`,
		"notify: [a":                    "config.yaml",
	} {
		user, err := load(t, content)
		if !problem.Is(err, problem.InvalidInput) || !user.KeepAwake {
			t.Fatalf("%s: got %v, %+v", content, err, user)
		}
		Contains(t, err.Error(), cause)
	}
}
