package backend

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"oarlock/internal/failpoint"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// How a launch continues from the container before.
const (
	sameContainer = "docker-start"
	fromSnapshot  = "docker-snapshot"
)

const containerPrefix = "oarlock-"

// docker runs a command in a container, through the docker or podman command.
type docker struct{ process }

func (docker) Check(ctx context.Context, o *Options, env []string) error {
	const leastMemory text.Size = 6 << 20 // the engines' own floor
	switch {
	case o.Image == "":
		return problem.New(problem.Usage, "a container needs an image").WithHint("name one with --image")
	case strings.HasPrefix(o.Image, "-"):
		return problem.New(problem.Usage, "%q is not the name of an image", o.Image).WithHint("give one as in --image node:22")
	case o.Memory != 0 && o.Memory < leastMemory:
		return problem.New(problem.Usage, "no container can run in %s", o.Memory).WithHint("give --memory %s or more, as in --memory 2g", leastMemory)
	}
	for _, entry := range o.Pass {
		name, _, hasValue := strings.Cut(entry, "=")
		if hasValue {
			return problem.New(problem.Usage, "--env takes a variable's name, since a value would be stored").
				WithHint("use: %[1]s=VALUE oarlock start --env %[1]s …", name)
		}
		if !slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") }) {
			return problem.New(problem.Usage, "--env names %q, which is not set", name).WithHint("export it, or leave it out")
		}
	}
	e, err := findEngine(ctx, env)
	o.Kind, o.Tool, o.Engine = Docker, e.program, e.Engine
	return err
}

func (docker) Start(ctx context.Context, l Launch, commit func(Handle) error) (Command, error) {
	if err := checkDir(l.Dir); err != nil {
		return nil, err
	}
	e := engineOf(l.Options)
	l.Added = slices.DeleteFunc(slices.Clone(l.Added), func(entry string) bool { return strings.HasPrefix(entry, LaunchVariable+"=") })
	h, err := e.prepare(ctx, l)
	if err != nil {
		return nil, problem.New(CannotStart, "cannot make the job's container: %w", err)
	}
	l.Handle = h
	return startContainer(ctx, l, commit)
}

func (docker) Attach(ctx context.Context, l Launch) (Command, bool, error) {
	c := containerOf(l)
	state, err := c.look(ctx)
	return c, state.running() || !c.client.Dead(), err
}

// prepare chooses the launch's container: the last one if it would run the same, and otherwise a new one, made from a snapshot of that.
func (e engine) prepare(ctx context.Context, l Launch) (Handle, error) {
	h := Handle{
		Session:   containerPrefix + label(l.Job.Name) + "-" + l.ID[:8],
		Container: Container{Recipe: digest(slices.Concat([]string{l.Dir}, l.Added, l.Args))},
	}
	if l.Previous.Session == "" {
		return h, e.create(ctx, l, h.Session, l.Options.Image)
	}
	previous, err := e.inspect(ctx, l.Previous.Session)
	switch {
	case errors.Is(err, errAbsent):
		return h, e.create(ctx, l, h.Session, l.Options.Image)
	case err != nil:
		return h, err
	case previous.running():
		return h, fmt.Errorf("%s has been started by hand, and still runs", l.Previous.Session)
	case l.Previous.Container.Recipe == h.Container.Recipe:
		h.Session, h.Mode = l.Previous.Session, sameContainer
		return h, nil
	}
	h.Snapshot, h.Mode = "localhost/oarlock-snapshot:"+l.ID, fromSnapshot
	if err := e.snapshot(ctx, l, h.Snapshot); err != nil {
		return h, err
	}
	return h, e.create(ctx, l, h.Session, h.Snapshot)
}

func (e engine) snapshot(ctx context.Context, l Launch, image string) error {
	args := []string{"commit"}
	for _, name := range l.Options.Pass { // an image would keep their values
		args = append(args, "--change", "ENV "+name+"=")
	}
	return provide(ctx, l, ImageResource, image, func() error {
		_, err := e.run(ctx, append(args, l.Previous.Session, image)...)
		return err
	})
}

func (e engine) create(ctx context.Context, l Launch, name, image string) error {
	args := slices.Concat([]string{"--name", name}, e.createFlags(l), []string{image}, l.Args)
	return provide(ctx, l, ContainerResource, name, func() error {
		// Without an init the command is pid 1, which TERM does not end. podman's is a package of its own.
		_, err := e.run(ctx, append([]string{"create", "--init"}, args...)...)
		if says(err, "container-init binary not found", "catatonit") {
			_, err = e.run(ctx, append([]string{"create"}, args...)...)
		}
		return err
	})
}

// provide records a resource and then builds it. What a failed build leaves is released.
func provide(ctx context.Context, l Launch, kind store.ResourceKind, name string, build func() error) error {
	if err := l.own(kind, name); err != nil {
		return err
	}
	failpoint.Hit("backend." + string(kind) + ".recorded")
	err := build()
	if err != nil {
		_ = Release(context.WithoutCancel(ctx), l.Store, l.resource(kind, name)) // a failure stays on record
	}
	failpoint.Hit("backend." + string(kind) + ".made")
	return err
}

func (e engine) createFlags(l Launch) []string {
	user := fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())
	if e.Rootless {
		user = "0:0"
	}
	flags := []string{"--label", "oarlock.job=" + l.Job.UUID, "--workdir", l.Dir, "--user", user}
	if e.Podman {
		flags = append(flags, "--http-proxy=false")
		if os.Getuid() != 0 {
			flags = append(flags, "--userns=keep-id")
		}
	}
	for _, path := range l.Mounts {
		field := strings.ReplaceAll(path, `"`, `""`) // the flag is a line of CSV
		flags = append(flags, "--mount", `type=bind,"source=`+field+`","target=`+field+`"`)
	}
	if l.Options.Memory != 0 {
		memory := strconv.FormatInt(int64(l.Options.Memory), 10)
		flags = append(flags, "--memory", memory, "--memory-swap", memory)
	}
	if l.Stdin != "" {
		flags = append(flags, "--interactive")
	}
	// For a bare name the engine reads the value from the environment, so no command line shows it.
	for _, variable := range slices.Concat(l.Options.Pass, l.Added) {
		flags = append(flags, "--env="+variable)
	}
	return flags
}
