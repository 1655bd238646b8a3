package plan

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"oarlock/internal/adapter"
	"oarlock/internal/sandbox"
)

func sandboxKeys() []key {
	return []key{
		{"read", aList, "More files and folders that commands may read: absolute, or from ~/."},
		{"write", aList, "More files and folders that commands may write to: absolute, or from ~/."},
		{"env", aList, "The names of more variables that commands get."},
		{"network", aBool, "Whether commands other than setup reach the network and this machine's servers."},
	}
}

// sandbox gives nil for none.
func (r *reader) sandbox(n *node) *sandbox.Policy {
	if on, _ := n.boolean(); on {
		return &sandbox.Policy{}
	}
	if n == nil || n.kind != mapNode {
		return nil
	}
	f := r.fields(n, "sandbox", sandboxKeys())
	network, _ := f["network"].boolean()
	return &sandbox.Policy{Read: f["read"].texts(r.outsidePath), Write: f["write"].texts(r.outsidePath), Env: f["env"].texts(r.variableName), Network: network}
}

func (r *reader) outsidePath(n *node) string {
	switch clean := path.Clean(n.text); {
	case clean == "/":
		r.fail(n, "a sandbox that has all of / confines nothing").hint("name the folders that the commands need")
	case !path.IsAbs(clean) && clean != "~" && !strings.HasPrefix(clean, "~/"):
		r.fail(n, "%q is not an absolute path", n.text).hint("start it with / or ~/; the worktree itself is always there")
	case strings.ContainsAny(clean, "*$"):
		r.fail(n, "%q is taken as it is written", n.text).hint("name a file or a folder, with no glob or variable")
	}
	return path.Clean(n.text)
}

func (r *reader) variableName(n *node) string {
	if !syntax.ValidName(n.text) {
		r.fail(n, "%q is not a variable's name", n.text).hint("list names, as in: env: [NPM_TOKEN]")
	}
	return n.text
}

// warnOfSandbox points out where a plan is less confined than its reader may think.
func (r *reader) warnOfSandbox(p *Plan, at *node, config *Config) {
	if at == nil {
		return
	}
	if config != nil && p.Sandbox.Exceeds(config.Sandbox) {
		r.warn(at, "this allows more than the sandbox in %s", ConfigFile).hint("leave the key out to have that one")
	}
	var unconfined []string
	for i := range p.Tasks {
		for _, a := range p.Tasks[i].Agents() {
			if p.Sandbox != nil && (a.Allow == adapter.AllowShell || a.Definition != nil) && !slices.Contains(unconfined, a.Name) {
				unconfined = append(unconfined, a.Name)
				d := r.warn(at, "the agent %q has allow: shell, so the sandbox does not confine the commands that it runs", a.Name)
				if a.Definition == nil {
					d.hint("with allow: edit it can still run its proof")
				}
			}
		}
	}
}
