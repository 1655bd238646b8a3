package sandbox

import (
	"slices"
	"strings"

	"oarlock/internal/secret"
)

// lookup reads from a list of NAME=value, in which the last of a name counts.
func lookup(env []string) func(name string) string {
	return func(name string) string {
		for _, entry := range slices.Backward(env) {
			if value, ok := strings.CutPrefix(entry, name+"="); ok {
				return value
			}
		}
		return ""
	}
}

func certificateVariables() []string {
	return []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "CARGO_HTTP_CAINFO"}
}

// environment is the part of env that the command gets, with each name once.
func (b *Box) environment(env []string) (kept []string) {
	seen := map[string]bool{"HOME": true, "TMPDIR": true} // it has its own
	for _, entry := range slices.Backward(env) {
		name, value, _ := strings.Cut(entry, "=")
		if !seen[name] && (slices.Contains(b.Named, name) || harmless(name, value, b.Network)) {
			kept = append(kept, entry)
		}
		seen[name] = true
	}
	slices.Reverse(kept)
	return kept
}

// harmless reports a variable that only says where a tool is or how it should behave.
func harmless(name, value string, network bool) bool {
	upper := strings.ToUpper(name)
	switch name {
	case "PATH", "PWD", "USER", "LOGNAME", "SHELL", "TERM", "COLORTERM", "NO_COLOR", "FORCE_COLOR", "LANG", "LANGUAGE", "TZ", "CI", "XDG_CACHE_HOME", "XDG_DATA_HOME",
		"CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "MAKEFLAGS", "PKG_CONFIG_PATH", "LD_LIBRARY_PATH", "SDKROOT", "DEVELOPER_DIR",
		"VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "VOLTA_HOME", "PNPM_HOME", "RBENV_ROOT", "RBENV_VERSION", "ASDF_DATA_DIR", "MISE_DATA_DIR",
		"GOROOT", "GOPATH", "GOBIN", "GOCACHE", "GOMODCACHE", "GOFLAGS", "GOPROXY", "GONOPROXY", "GOPRIVATE", "GOSUMDB", "GONOSUMDB", "GOINSECURE",
		"GOTOOLCHAIN", "GOWORK", "GOOS", "GOARCH", "GOEXPERIMENT", "GODEBUG", "GOMAXPROCS", "GOMEMLIMIT",
		"GIT_CONFIG_NOSYSTEM", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL":
	default:
		families := []string{"OARLOCK_", "LC_", "CGO_", "NODE_", "NVM_", "NPM_CONFIG_", "PYTHON", "PYENV_", "PIP_", "UV_", "CARGO_", "RUST"}
		ofTool := slices.ContainsFunc(families, func(prefix string) bool { return strings.HasPrefix(upper, prefix) })
		ofNetwork := slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}, upper) || slices.Contains(certificateVariables(), name)
		if ofNetwork && !network || !ofNetwork && !ofTool || secret.Holds(name, value) {
			return false
		}
	}
	return withoutUsers(value) == value
}

// GitVariable keeps an agent's git from running what a sandboxed command has left in the worktree, where the person's
// settings may look for hooks. env is the agent's.
func GitVariable(env []string) string {
	const name = "GIT_CONFIG_PARAMETERS"
	return name + "=" + strings.TrimSpace(lookup(env)(name)+` 'core.hooksPath=/dev/null' 'core.fsmonitor=false' 'safe.bareRepository=explicit'`)
}
