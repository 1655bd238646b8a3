//go:build e2e

package e2e

import (
	"path/filepath"

	"oarlock/e2e/mockmodel"
)

// ACPCLIs lists the built-in kinds that speak the Agent Client Protocol.
func ACPCLIs() []mockmodel.CLI { return []mockmodel.CLI{mockmodel.Copilot, mockmodel.Qwen} }

func (w *World) configureCopilot() {
	w.Env = append(w.Env, "COPILOT_OFFLINE=true", "COPILOT_AUTO_UPDATE=false", "COPILOT_MODEL=mock",
		"COPILOT_PROVIDER_BASE_URL="+w.Model.URL+"/v1", "COPILOT_PROVIDER_API_KEY=dummy")
}

func (w *World) configureQwen() {
	w.Env = append(w.Env, "OPENAI_BASE_URL="+w.Model.URL+"/v1", "OPENAI_API_KEY=dummy", "OPENAI_MODEL=mock")
	w.Write(filepath.Join(w.Home, ".qwen", "settings.json"), `{
  "security": {"auth": {"selectedType": "openai"}},
  "general": {"enableAutoUpdate": false},
  "privacy": {"usageStatisticsEnabled": false},
  "memory": {"enableManagedAutoMemory": false}
}
`)
}
