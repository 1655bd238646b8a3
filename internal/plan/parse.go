package plan

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"oarlock/internal/adapter"
)

// ConfigFile is a repository's own settings, at its root.
const ConfigFile = ".oarlock.yaml"

// Options is what Parse needs to know of the world.
type Options struct {
	File   string           // as messages should name it; it also gives the default name
	Path   string           // of the file in the repository; "" if it is not there
	Config *Config          // may be nil
	Kinds  []adapter.Traits // the coding CLIs that exist
	// Files lists the files of the commit that a run with this base and after would start from.
	// It is called at most once, and only for a plan in which each has a glob.
	Files func(base, after string) ([]string, error)
	// Others are tasks of a run, which the plan's may need although it does not have them.
	Others []Task
}

// Config is a repository's .oarlock.yaml.
type Config struct {
	Settings
	Shared []string // nil if the file does not say

	layer  layer
	roster *roster
}

// Agent is the agent or the kind of that name, in any letter case, or nil.
func (c *Config) Agent(name string) *Agent { return c.roster.byName[fold(name)] }

// AgentNames lists the kinds, and then the agents that have other names.
func (c *Config) AgentNames() []string { return slices.Clone(c.roster.names) }

// layer is the top of one file, or of a plan laid over a Config.
type layer struct {
	top      fields
	defaults fields
	agents   []entry
	personal []entry // the agents of the user's config.yaml, which lie under the others
	protect  []*node
}

// Parse reads a plan. Besides it come warnings. If the plan is at fault, the error is an *InvalidError.
func Parse(data []byte, opts Options) (*Plan, []Diagnostic, error) {
	var r reader
	root := r.document(opts.File, data)
	if root == nil {
		return nil, nil, r.err()
	}
	return r.plan(root, opts)
}

// ParseConfig reads a .oarlock.yaml, which may be empty. With no kinds, any kind of agent passes.
func ParseConfig(file string, data []byte, kinds []adapter.Traits) (*Config, error) {
	return ParseConfigOver(Personal{}, file, data, kinds)
}

// Personal is the user's config.yaml, of which only agents is read here.
type Personal struct {
	File string
	Data []byte
}

// ParseConfigOver is ParseConfig with the user's own agents.
func ParseConfigOver(user Personal, file string, data []byte, kinds []adapter.Traits) (*Config, error) {
	var r reader
	own := r.layer(r.document(file, data), ConfigFile, configKeys())
	own.personal = r.personalAgents(user)
	config := &Config{Settings: r.settings(own), Shared: own.top["shared"].texts(r.glob), layer: own}
	config.roster = r.roster(own.allAgents(), kinds)
	if err := r.err(); err != nil {
		return nil, err
	}
	return config, nil
}

// personalAgents leaves a file without any alone: its other faults are not a plan's.
func (r *reader) personalAgents(user Personal) []entry {
	if !bytes.Contains(user.Data, []byte("agents")) {
		return nil
	}
	if root := r.document(user.File, user.Data); root != nil {
		for _, e := range root.entries {
			if e.key.text == "agents" && e.value.kind != nullNode && r.checkShape(e.value, key{name: "agents", shape: someAgents}) {
				return e.value.entries
			}
		}
	}
	return nil
}

func (l layer) allAgents() []entry {
	hidden := func(e entry) bool {
		return slices.ContainsFunc(l.agents, func(own entry) bool { return fold(own.key.text) == fold(e.key.text) })
	}
	return append(slices.DeleteFunc(slices.Clone(l.personal), hidden), l.agents...)
}

func (r *reader) layer(root *node, what string, keys []key) layer {
	top := r.fields(root, what, keys)
	l := layer{top: top, defaults: r.fields(top["defaults"], "defaults", defaultKeys()), protect: top["protect"].list()}
	if agents := top["agents"]; agents != nil {
		l.agents = agents.entries
	}
	return l
}

// over lays l over a repository's settings. A plan can add to protect, but take nothing from it.
func (l layer) over(config *Config) layer {
	if config == nil {
		return l
	}
	under := config.layer
	return layer{
		top:      l.top.over(under.top),
		defaults: l.defaults.over(under.defaults),
		agents:   mergeEntries(under.agents, l.agents),
		personal: under.personal,
		protect:  slices.Concat(under.protect, l.protect),
	}
}

// over returns f with the keys that it lacks taken from under. env is merged variable by variable.
func (f fields) over(under fields) fields {
	merged := make(fields, len(f)+len(under))
	maps.Copy(merged, under)
	maps.Copy(merged, f)
	if a, b := under["env"], f["env"]; a != nil && b != nil {
		merged["env"] = &node{Position: b.Position, kind: mapNode, entries: mergeEntries(a.entries, b.entries), size: a.size + b.size}
	}
	return merged
}

func mergeEntries(under, over []entry) []entry {
	replaced := make(map[string]bool, len(over))
	for _, e := range over {
		replaced[e.key.text] = true
	}
	kept := slices.DeleteFunc(slices.Clone(under), func(e entry) bool { return replaced[e.key.text] })
	return append(kept, over...)
}

func (r *reader) settings(l layer) Settings {
	s := Settings{
		Copy:        l.top["copy"].texts(r.copyPattern),
		Setup:       command(l.top["setup"]),
		SetupInputs: l.top["setupInputs"].texts(r.glob),
		Cache:       l.top["cache"].texts(r.glob),
		Format:      command(l.top["format"]),
		Teardown:    command(l.top["teardown"]),
		Verify:      command(l.top["verify"]),
		Env:         r.env(l.top["env"]),
		Locks:       l.top["locks"].texts(lockName),
		Timeout:     cmp.Or(l.top["timeout"].duration(), DefaultTimeout),
		Sandbox:     r.sandbox(l.top["sandbox"]),
	}
	if s.SetupInputs != nil && s.Cache == nil && s.Setup != "" {
		r.warn(l.top["setupInputs"], "without cache, a reused worktree loses what setup put in it, and setupInputs keeps setup from running again").
			hint("list what setup makes, as in: cache: [node_modules]")
	}
	for _, n := range l.protect {
		s.Protect = append(s.Protect, r.glob(n))
	}
	return s
}

func (r *reader) plan(root *node, opts Options) (*Plan, []Diagnostic, error) {
	l := r.layer(root, "a plan", planKeys()).over(opts.Config)
	file := path.Base(opts.File)
	p := &Plan{
		Name:              cmp.Or(Slug(strings.TrimSuffix(file, path.Ext(file))), "plan"),
		Path:              opts.Path,
		Base:              r.word(l.top["base"], "a base"),
		After:             r.word(l.top["after"], "a run's name"),
		Concurrency:       cmp.Or(l.top["concurrency"].count(), DefaultConcurrency),
		VerifyConcurrency: l.top["verifyConcurrency"].count(),
		Budget:            l.top["budget"].amount(),
		Settings:          r.settings(l),
		Template:          l.template(),
	}
	if n := l.top["name"]; n != nil {
		p.Name = r.name(n, "a plan's name")
	}

	tasks := l.top["tasks"]
	faulty := tasks == nil && (l.top.has("tasks") || root.kind == listNode || root.kind == textNode)
	if len(tasks.list()) == 0 && !faulty {
		r.fail(cmp.Or(tasks, root), "the plan has no tasks").hint(`add "tasks:" and under it "- {id: hello, run: echo hello}"`)
	}
	b := builder{reader: r, plan: p, opts: opts, defaults: l.defaults, roster: r.roster(l.allAgents(), opts.Kinds)}
	b.addTasks(tasks.list())
	if err := r.err(); err != nil {
		return nil, nil, err
	}

	r.warnOfSandbox(p, l.top["sandbox"], opts.Config)
	if p.Locks == nil && p.Verify != "" {
		for i := range p.Tasks {
			p.Locks = append(p.Locks, p.Tasks[i].Locks...)
		}
		p.Locks = slices.Compact(slices.Sorted(slices.Values(p.Locks)))
	}
	return p, r.warnings.sorted(), nil
}

// command is "" for a value of only blanks, which would pass as a command that checks nothing.
func command(n *node) string {
	if strings.TrimSpace(n.value()) == "" {
		return ""
	}
	return n.text
}

func lockName(n *node) string { return fold(n.text) }
