// Package gemini adapts Google's Gemini CLI.
package gemini

import (
	"cmp"
	"path/filepath"

	"oarlock/internal/adapter"
)

const kind adapter.Kind = "gemini"

// Adapter is Gemini CLI.
type Adapter struct{}

func (Adapter) Traits() adapter.Traits {
	return adapter.Traits{
		Kind: kind, Title: "Gemini CLI", Program: "gemini", Install: "npm install -g @google/gemini-cli", ChoosesID: true,
		Steering: []string{".gemini", "gemini.md"},
	}
}

func (Adapter) OwnsVariable(name string) bool {
	return adapter.Among(name, "GEMINI_CLI", "GEMINI_CLI_NO_RELAUNCH", "GEMINI_SESSION_ID", "GEMINI_PROJECT_DIR", "GEMINI_PLANS_DIR", "GEMINI_CWD")
}

func (Adapter) NeedsVariable(name string) bool {
	return adapter.Among(name, "GEMINI_API_KEY", homeVariable, "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_GEMINI_BASE_URL",
		"GOOGLE_CLOUD_*", "GOOGLE_GENAI_*")
}

func (Adapter) Account(getenv adapter.Getenv) string { return userDir(getenv) }

// userHome is the folder that holds the user's .gemini, also when seen from inside a job that has a home of its own.
func userHome(getenv adapter.Getenv) string {
	if dir := getenv(homeVariable); filepath.Base(dir) == jobHomeName {
		return cmp.Or(getenv(userHomeVariable), getenv("HOME"))
	}
	return cmp.Or(getenv(homeVariable), getenv("HOME"))
}

func userDir(getenv adapter.Getenv) string { return filepath.Join(userHome(getenv), ".gemini") }
