package doctor

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/project"
	"oarlock/internal/run"
)

// installedCLIs lists the coding CLIs on PATH.
func installedCLIs() []adapter.Runner {
	return slices.DeleteFunc(kinds.Runners(), func(cli adapter.Runner) bool {
		_, err := exec.LookPath(cli.Traits().Program)
		return err != nil
	})
}

// checkCLIs asks them all at once, since some take seconds to answer.
func checkCLIs(ctx context.Context) []Finding {
	clis := installedCLIs()
	findings := make([]Finding, len(clis))
	var asking sync.WaitGroup
	for i, cli := range clis {
		asking.Go(func() { findings[i] = checkVersion(ctx, cli) })
	}
	asking.Wait()
	return findings
}

func checkVersion(ctx context.Context, cli adapter.Runner) Finding {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	traits := cli.Traits()
	ask := exec.CommandContext(ctx, traits.Program, "--version")
	ask.WaitDelay = time.Second
	out, err := ask.Output()
	version := regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(string(out))
	if err != nil || version == "" {
		return CLIs.finds(Warning, "%s does not say its version", traits.Title).fix("try: %s --version", traits.Program)
	}
	versioned, ok := cli.(adapter.Versioned)
	if !ok {
		return CLIs.finds(OK, "%s %s", traits.Title, version)
	}
	tested := versioned.TestedVersion()
	switch order := slices.Compare(numbers(version), numbers(tested)); {
	case order > 0:
		return CLIs.finds(Warning, "%s %s is newer than %s, the newest that this oarlock was tested with", traits.Title, version, tested).
			fix("if its agents misbehave, upgrade oarlock, or go back with: %s@%s", traits.Install, tested)
	case order < 0:
		return CLIs.finds(OK, "%s %s; this oarlock was tested with %s", traits.Title, version, tested)
	default:
		return CLIs.finds(OK, "%s %s", traits.Title, version)
	}
}

// checkDefined finds the agents under agents whose program is missing. It runs none of them, since a repository may have named it.
func checkDefined(root string) (findings []Finding) {
	settings, err := project.Load(root, run.KnownKinds())
	if err != nil { // checkSettings reports it
		return nil
	}
	for _, name := range settings.AgentNames() {
		a := settings.Agent(name)
		if a.Definition == nil || a.Definition.Installed() == "" {
			continue
		}
		program := a.Definition.Installed()
		if path, err := exec.LookPath(program); err == nil {
			findings = append(findings, CLIs.finds(OK, "the agent %s runs %s", name, path))
		} else {
			findings = append(findings, CLIs.finds(Warning, "the agent %s runs %s, which is not installed", name, program).
				fix("install it, or correct the agent under agents"))
		}
	}
	return findings
}

func numbers(version string) (parts []int) {
	for part := range strings.SplitSeq(version, ".") {
		n, _ := strconv.Atoi(part) // one that is too long gives the largest int
		parts = append(parts, n)
	}
	return parts
}

// checkSwitches finds what keeps a CLI from running hooks. That binds a job too, which needs none installed.
func checkSwitches(opts Options, known []Finding) (findings []Finding) {
	for _, cli := range installedCLIs() {
		switchable, ok := cli.(adapter.Switchable)
		if !ok {
			continue
		}
		why := switchable.HooksOff(adapter.Site{Root: opts.Checkout.Root, Oarlock: opts.Program, Getenv: os.Getenv})
		if why != "" && !slices.ContainsFunc(known, func(f Finding) bool { return strings.Contains(f.Message, why) }) {
			findings = append(findings, Hooks.finds(Problem, "%s: %s", cli.Traits().Kind, why))
		}
	}
	return findings
}
