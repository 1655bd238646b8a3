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
