package backend

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"oarlock/internal/problem"
	"oarlock/internal/proc"
)

// EngineVariable chooses the program that runs containers.
const EngineVariable = "OARLOCK_ENGINE"

// Engine is what was learnt of docker or podman at a job's start.
type Engine struct {
	Podman bool `json:"podman,omitempty"`
	// Rootless is a Docker engine that runs as the caller, who is root in its containers.
	Rootless bool `json:"rootless,omitempty"`
	// Choice is a digest of the variables that pointed the program at an engine.
	Choice string `json:"choice,omitempty"`
}

const choiceVariables = "DOCKER_HOST, DOCKER_CONTEXT, CONTAINER_HOST, CONTAINER_CONNECTION, CONTAINERS_STORAGE_CONF"

func choice(getenv func(string) string) string {
	var values []string
	for name := range strings.SplitSeq(choiceVariables, ", ") {
		values = append(values, getenv(name))
	}
	return digest(values)
}

func digest(words []string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(words, "\x00"))))
}

// engine is the docker or podman command.
type engine struct {
	Engine
	program string
}

func engineOf(o Options) engine { return engine{o.Engine, proc.Installed(o.Tool)} }

// findEngine chooses the program, and sees that its engine answers.
func findEngine(ctx context.Context, env []string) (e engine, err error) {
	getenv := Getenv(env)
	here, _ := os.Getwd()
	chosen := getenv(EngineVariable)
	if e.program, err = LookPath(cmp.Or(chosen, "docker"), here, env); err != nil {
		if chosen != "" {
			return e, problem.New(CannotStart, "$%s names %s, which is not installed", EngineVariable, chosen).WithHint("set it to docker or podman")
		}
		if e.program, err = LookPath("podman", here, env); err != nil {
			return e, problem.New(CannotStart, "neither docker nor podman is on PATH").WithHint("install one, or leave out --in docker")
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, e.program, "version")
	cmd.Env = env
	version, err := output(ctx, cmd)
	if err != nil {
		return e, problem.New(CannotStart, "%w", err).WithHint("start the container engine, or choose another with $%s", EngineVariable)
	}
	// The first line is the client's, which is what counts: docker can talk to podman, and podman can be installed as docker.
	client, _, _ := strings.Cut(version, "\n")
	e.Podman = strings.Contains(client, "Podman") || filepath.Base(e.program) == "podman"
	e.Rootless, e.Choice = strings.Contains(version, "rootlesskit:"), choice(getenv)
	return e, nil
}

// run is for what may take long, as a pull or a commit does.
func (e engine) run(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, e.program, args...)
	cmd.Dir = "/"
	return output(ctx, cmd)
}

var errAbsent = errors.New("the container has been removed")

// ask is for what an engine answers at once. errAbsent is proof, so only the engine that had the thing can give it.
func (e engine) ask(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	printed, err := e.run(ctx, args...)
	switch {
	case !says(err, "no such container", "no such image", "no such object", "image not known"):
		return printed, err
	case choice(os.Getenv) != e.Choice:
		return "", fmt.Errorf("%w, but this may be another engine: one of %s differs from the job's start", err, choiceVariables)
	}
	return "", errAbsent
}

// inspection is the part of `container inspect` that docker and podman share.
type inspection struct {
	State struct {
		Status                string
		Running, Paused       bool
		OOMKilled             bool
		ExitCode              int
		StartedAt, FinishedAt time.Time
	}
	HostConfig struct{ Memory *int64 } // 0 if the engine has dropped the limit, as it does with only a warning
}

func (i inspection) running() bool {
	return i.State.Running || i.State.Paused || i.State.Status == "stopping"
}

func (e engine) inspect(ctx context.Context, container string) (inspection, error) {
	printed, err := e.ask(ctx, "container", "inspect", container)
	if err != nil {
		return inspection{}, err
	}
	var all []inspection
	if err := json.Unmarshal([]byte(printed), &all); err != nil || len(all) != 1 {
		return inspection{}, fmt.Errorf("%s did not describe the container %s", filepath.Base(e.program), container)
	}
	return all[0], nil
}

func (e engine) removeContainer(ctx context.Context, name string) error {
	return e.remove(ctx, "container", name, "rm", "--force", "--volumes", name)
}

func (e engine) removeImage(ctx context.Context, name string) error {
	return e.remove(ctx, "image", name, "rmi", name)
}

// remove believes only a look afterwards, whatever the removal said.
func (e engine) remove(ctx context.Context, kind, name string, removal ...string) error {
	_, failure := e.ask(ctx, removal...)
	_, err := e.ask(ctx, kind, "inspect", name)
	switch {
	case errors.Is(err, errAbsent):
		return nil
	case failure != nil && !errors.Is(failure, errAbsent):
		return failure
	}
	return cmp.Or(err, fmt.Errorf("the %s %s is still there", kind, name))
}
