package codex

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// config is what oarlock reads of a config.toml.
type config struct {
	Features         map[string]any `toml:"features"`
	Servers          map[string]any `toml:"mcp_servers"`
	ManagedHooksOnly bool           `toml:"allow_managed_hooks_only"`
	Sandbox          struct {
		NetworkAccess bool `toml:"network_access"`
	} `toml:"sandbox_workspace_write"`
	Projects map[string]struct {
		TrustLevel string `toml:"trust_level"`
	} `toml:"projects"`
	Hooks struct {
		State map[string]struct {
			TrustedHash string `toml:"trusted_hash"`
			Enabled     *bool  `toml:"enabled"`
		} `toml:"state"`
	} `toml:"hooks"`
}

func (c config) trusts(project string) bool {
	return c.Projects[project].TrustLevel == "trusted" || c.Projects[realPath(project)].TrustLevel == "trusted"
}

// readConfig is for a file that sets nothing if it is missing or broken.
func readConfig(path string) config {
	content, _ := os.ReadFile(path)
	c, _ := parseConfig(content)
	return c
}

func parseConfig(content []byte) (config, error) {
	var c config
	if bytes.IndexByte(content, 0) >= 0 {
		return c, errors.New("it is not UTF-8 text (UTF-16, perhaps)")
	}
	err := toml.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &c)
	if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := decodeErr.Position()
		return c, fmt.Errorf("it is not valid TOML: line %d: %s", line, strings.TrimPrefix(err.Error(), "toml: "))
	}
	return c, err
}

const (
	serverTable  = "mcp_servers.oarlock"
	serverHeader = "[" + serverTable + "] # added by oarlock init"
)

// serverSettings describe `oarlock mcp`, through which a sandboxed Codex reaches the store.
// Codex gives a server only the variables that are listed.
func serverSettings(oarlock string) []string {
	return []string{
		"command = " + quote(oarlock),
		`args = ["mcp"]`,
		`env_vars = ["OARLOCK_HOME", "OARLOCK_LAUNCH", "XDG_STATE_HOME", "XDG_CONFIG_HOME"]`,
		`default_tools_approval_mode = "approve"`,
	}
}

// addServer appends the server's table as text, so the rest of the file keeps every byte. A table of the user's own stays.
func addServer(content []byte, oarlock string) ([]byte, error) {
	c, err := parseConfig(content)
	if err != nil {
		return nil, err
	}
	newline := "\n"
	if bytes.Contains(content, []byte("\r\n")) {
		newline = "\r\n"
	}
	if before, table, after, found := cutServer(string(content)); found {
		for i, line := range table {
			if strings.HasPrefix(line, "command = ") {
				table[i] = serverSettings(oarlock)[0] + newline
			}
		}
		return []byte(before + strings.Join(table, "") + after), nil
	}
	if c.Servers["oarlock"] != nil {
		return content, nil
	}
	added := slices.Clone(content)
	if content != nil {
		added = append(added, newline...)
	}
	added = append(added, serverHeader+newline+strings.Join(serverSettings(oarlock), newline)+newline...)
	if _, err := parseConfig(added); err != nil {
		return nil, errors.New("its mcp_servers is an inline table, which cannot be added to")
	}
	return added, nil
}

func removeServer(content []byte) ([]byte, error) {
	before, _, after, found := cutServer(string(content))
	if !found {
		return content, nil
	}
	if _, err := parseConfig(content); err != nil {
		return nil, err
	}
	if before == "" && after == "" {
		return nil, nil
	}
	// Take the line break that addServer put first, unless what follows needs it.
	trimmed := strings.TrimSuffix(strings.TrimSuffix(before, "\n"), "\r")
	if after == "" || strings.HasSuffix(trimmed, "\n") {
		before = trimmed
	}
	return []byte(before + after), nil
}

// cutServer finds oarlock's table, with its subtables. Codex appends tables of its own to the file, so
// it ends at the next other header, less the blank lines and comments that lead to that one.
func cutServer(content string) (before string, table []string, after string, found bool) {
	lines := slices.Collect(strings.Lines(content))
	start := slices.IndexFunc(lines, func(line string) bool {
		return strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")) == serverHeader
	})
	if start < 0 {
		return "", nil, "", false
	}
	end := start + 1
	for i := end; i < len(lines); i++ {
		line := strings.TrimSpace(lines[i])
		if strings.HasPrefix(line, "[") && !strings.HasPrefix(line, "["+serverTable+".") {
			break
		}
		if line != "" && !strings.HasPrefix(line, "#") {
			end = i + 1
		}
	}
	return strings.Join(lines[:start], ""), lines[start:end], strings.Join(lines[end:], ""), true
}
