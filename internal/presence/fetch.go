package presence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"oarlock/internal/adapter"
	"oarlock/internal/agent"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// How much of another machine's words is kept.
const (
	maxName = 64
	maxTask = 200
	maxPath = 1024
)

func (x exchange) fetch(ctx context.Context) error {
	listed, err := x.network(ctx, "ls-remote", "--refs", "--", x.Remote, Refs+"*").Text()
	if err != nil {
		return err
	}
	var refs, refspecs []string
	for line := range strings.Lines(listed) {
		if _, ref, _ := strings.Cut(strings.TrimSpace(line), "\t"); strings.HasPrefix(ref, Refs) && ref != x.own {
			refs, refspecs = append(refs, ref), append(refspecs, "+"+ref+":"+ref)
		}
	}
	if len(refs) > maxMachines {
		x.warn("%s are ignored, since the limit is %d; remove an old one with: git push %s --delete %sID",
			text.Count(len(refs)-maxMachines, "machine"), maxMachines, text.Shell(x.Remote), Refs)
		refs, refspecs = refs[:maxMachines], refspecs[:maxMachines]
	}
	if err := x.dropOthers(ctx, refs); err != nil || len(refs) == 0 {
		return err
	}
	fetch := []string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc", "--refmap=", "--", x.Remote}
	if _, err := x.network(ctx, append(fetch, refspecs...)...).Bytes(); err != nil {
		return err
	}
	for _, ref := range refs {
		m, err := x.read(ctx, ref)
		if err != nil {
			x.warn("%s is ignored: %s", text.Line(ref, 100), text.Line(err.Error(), 200))
			continue
		}
		x.Machines = append(x.Machines, m)
	}
	return nil
}

// dropOthers removes the clone's copies of refs that are no longer wanted.
func (x exchange) dropOthers(ctx context.Context, wanted []string) error {
	have, err := x.checkout.Run(ctx, "for-each-ref", "--format=%(refname)", Refs)
	for ref := range strings.FieldsSeq(have) {
		if !slices.Contains(wanted, ref) && err == nil {
			_, err = x.checkout.Run(ctx, "update-ref", "-d", "--no-deref", "--", ref)
		}
	}
	return err
}

// read trusts nothing: whoever can push to the remote can write these.
func (x exchange) read(ctx context.Context, ref string) (agent.Machine, error) {
	m := agent.Machine{ID: strings.TrimPrefix(ref, Refs)}
	out, err := x.checkout.Run(ctx, "cat-file", "-s", ref+":"+file)
	size, _ := strconv.ParseInt(out, 10, 64)
	if err != nil {
		return m, errors.New("it has no " + file)
	}
	if text.Size(size) > maxBytes {
		return m, fmt.Errorf("it has %s, and the limit is %s", text.Size(size), maxBytes)
	}
	content, err := x.checkout.Command(ctx, "cat-file", "blob", ref+":"+file).Bytes()
	if err == nil {
		err = json.Unmarshal(content, &m)
	}
	m.Name = text.Line(m.Name, maxName)
	if err == nil && (m.Name == "" || m.Time.IsZero()) {
		err = errors.New("it names no machine or no time")
	}
	if now := store.Now(); m.Time.After(now.Time) {
		m.Time = now
	}
	m.Agents = append([]agent.Remote{}, m.Agents...)
	for i := range m.Agents {
		a := &m.Agents[i]
		a.Name, a.Kind, a.Task = text.Line(a.Name, maxName), adapter.Kind(text.Line(string(a.Kind), maxName)), text.Line(a.Task, maxTask)
		if a.Activity != agent.Working && a.Activity != agent.NeedsInput {
			a.Activity = agent.Idle
		}
		a.Claims = append([]string{}, a.Claims...)
		for i, path := range a.Claims {
			a.Claims[i] = text.Clean(text.Cap(path, maxPath))
		}
	}
	return m, err
}
