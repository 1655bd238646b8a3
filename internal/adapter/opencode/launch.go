package opencode

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/internal/adapter"
	"oarlock/internal/problem"
)

const (
	configVariable   = "OPENCODE_CONFIG_CONTENT"
	headlessVariable = "OARLOCK_OPENCODE_HEADLESS" // the plugin reads this and the next
	promptVariable   = "OARLOCK_OPENCODE_PROMPT"
)

func (Adapter) Command(l adapter.Launch) (adapter.Command, error) {
	level, err := l.Level()
	if err != nil {
		return adapter.Command{}, err
	}
	if err := check(l); err != nil {
		return adapter.Command{}, err
	}
	// OpenCode believes PWD over its working directory.
	c := adapter.Command{Env: []string{"PWD=" + l.Dir}}
	if err := addConfig(&c, l); err != nil {
		return adapter.Command{}, badVariable(configVariable, err)
	}
	if err := addLevel(&c, l, level); err != nil {
		return adapter.Command{}, badVariable(permissionVariable, err)
	}
	switch {
	case !l.Interactive:
		c.Args, c.Stdin = []string{"run", "--format=json"}, l.PromptWithSchema()
		c.Env = append(c.Env, headlessVariable+"=1")
	case l.Prompt == "":
	case l.Resume: // the terminal ignores --prompt beside --session
		c.Env = append(c.Env, promptVariable+"="+l.ConversationID+" "+l.Prompt)
	default:
		c.Args = []string{"--prompt=" + l.Prompt}
	}
	if l.Model != "" {
		c.Args = append(c.Args, "--model="+l.Model)
	}
	c.Args = append(c.Args, conversationArgs(l)...)
	return c, nil
}

func badVariable(name string, err error) error {
	return problem.New(problem.InvalidInput, "cannot add to %s: %w", name, err).WithHint("make it a JSON object, or unset it")
}

func check(l adapter.Launch) error {
	if l.BudgetUSD > 0 {
		return problem.New(problem.Usage, "OpenCode reports its cost, but cannot keep to a budget").
			WithHint("leave out --budget, and bound the job with --timeout")
	}
	if l.Model != "" && !strings.Contains(l.Model, "/") {
		return problem.New(problem.Usage, "OpenCode needs a provider with the model %q", l.Model).
			WithHint("write it as PROVIDER/MODEL; `opencode models` lists them")
	}
	if adapter.FindFlag(l.Flags, "--format") >= 0 {
		return problem.New(problem.Usage, "oarlock sets OpenCode's --format itself, to follow the job").
			WithHint("leave it out; `oarlock logs --raw` gives the stream")
	}
	if at := adapter.FindFlag(l.Flags, "--attach"); at >= 0 {
		return problem.New(problem.Usage, "with --attach the work runs in a server that the job's hooks and --allow do not reach").
			WithHint("leave it out")
	}
	if l.Oarlock != "" && (adapter.FindFlag(l.Flags, "--pure") >= 0 || isSet(l.Getenv, pureVariable)) {
		return problem.New(problem.Usage, "--pure or %s would switch off the plugin that guards other agents' files", pureVariable).
			WithHint("leave it out")
	}
	return nil
}

// addConfig adds the plugin to the settings that the user's environment may already give.
func addConfig(c *adapter.Command, l adapter.Launch) error {
	d, err := adapter.ParseDocument([]byte(cmp.Or(inherited(l, configVariable), "{}")), true)
	if err != nil {
		return err
	}
	if l.Oarlock != "" {
		path := filepath.Join(l.Scratch, "opencode-plugin.js")
		c.Files = map[string]string{path: plugin(l.Oarlock)}
		if err := d.Append((&url.URL{Scheme: "file", Path: path}).String(), "plugin"); err != nil {
			return err
		}
	}
	if !l.Interactive {
		// Otherwise the first call that would need a person ends the run.
		if err := d.Set(true, "experimental", "continue_loop_on_deny"); err != nil {
			return err
		}
	}
	c.Env = append(c.Env, configVariable+"="+string(d.Bytes()))
	return nil
}

// inherited is a variable of the user's. A container gets none that the user did not name.
func inherited(l adapter.Launch, name string) string {
	if l.Oarlock == "" {
		return ""
	}
	return l.Getenv(name)
}

func addLevel(c *adapter.Command, l adapter.Launch, level adapter.Allow) error {
	if level == adapter.AllowShell {
		return nil
	}
	rules, err := permissions(l, level)
	c.Env = append(c.Env, permissionVariable+"="+rules)
	if !l.Interactive {
		g := gate{Level: level}
		for _, script := range l.Approve {
			g.Approved = append(g.Approved, strings.TrimSpace(script))
		}
		c.Env = append(c.Env, gateVariable+"="+adapter.JSON(g))
	}
	return err
}

// conversationArgs chooses the conversation. The user's flags may choose the first launch's, but never a later one's.
func conversationArgs(l adapter.Launch) []string {
	if !l.Resume {
		return l.Flags
	}
	_, flags := adapter.CutFlag(l.Flags, "--session", "-s")
	flags = slices.DeleteFunc(slices.Clone(flags), func(flag string) bool { return flag == "--continue" || flag == "-c" || flag == "--fork" })
	return append([]string{"--session=" + l.ConversationID}, flags...)
}
