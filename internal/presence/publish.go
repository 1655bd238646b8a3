package presence

import (
	"bytes"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/internal/agent"
	"oarlock/internal/claim"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// file is the one file in a machine's commit.
const file = "presence.json"

func (x exchange) publish(ctx context.Context, s *store.Store) error {
	if err := claim.Refresh(ctx, s, &x.checkout.Repo); err != nil {
		return err
	}
	records, err := agent.List(s, agent.Filter{Repo: &x.checkout.Repo})
	if err != nil {
		return err
	}
	content, err := x.encode(records)
	if err != nil {
		return err
	}
	commit, err := x.commit(ctx, content)
	if err != nil {
		return err
	}
	_, err = x.network(ctx, "push", "--quiet", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no",
		"--", x.Remote, "+"+commit+":"+x.own).Bytes()
	return err
}

// encode leaves out the start of a prompt, which was never meant for others, and every path of this machine.
// To stay within the limit it gives fewer paths for each agent, and at last fewer agents.
func (x exchange) encode(records []agent.Record) ([]byte, error) {
	m := agent.Machine{Name: x.Machine, Time: store.Now(), Agents: []agent.Remote{}}
	most := 0
	for _, r := range records {
		a := agent.Remote{Name: r.Name, Kind: r.Kind, Activity: r.Activity, Claims: slices.DeleteFunc(r.Claims, filepath.IsAbs)}
		if r.TaskStated() {
			a.Task = text.Line(string(r.Task), maxTask)
		}
		if string(r.Repo) == x.checkout.Repo {
			m.Agents, most = append(m.Agents, a), max(most, len(a.Claims))
		}
	}
	for cut := false; ; cut = true {
		content, err := json.Marshal(m)
		if err != nil || text.Size(len(content)) <= maxBytes {
			x.Published = len(m.Agents)
			if cut {
				x.warn("not all claims were published, since a machine may publish %s", maxBytes)
			}
			return content, err
		}
		if most == 0 {
			m.Agents = m.Agents[:len(m.Agents)/2]
		}
		most /= 2
		for i := range m.Agents {
			m.Agents[i].Claims = m.Agents[i].Claims[:min(most, len(m.Agents[i].Claims))]
		}
	}
}

// commit has no parent, so the remote keeps no history of who did what.
func (x exchange) commit(ctx context.Context, content []byte) (string, error) {
	write := x.checkout.Command(ctx, "hash-object", "-w", "--stdin")
	write.Stdin = bytes.NewReader(content)
	blob, err := write.Text()
	if err != nil {
		return "", err
	}
	write = x.checkout.Command(ctx, "mktree")
	write.Stdin = strings.NewReader("100644 blob " + blob + "\t" + file + "\n")
	tree, err := write.Text()
	if err != nil {
		return "", err
	}
	return x.checkout.WriteOwn(ctx, tree, "presence")
}
