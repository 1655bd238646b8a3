package cli

import (
	"cmp"
	"context"
	"net"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"oarlock/internal/problem"
	"oarlock/internal/remote"
	"oarlock/internal/run"
	"oarlock/internal/run/mirror"
	"oarlock/internal/text"
)

// clusterOptions are the flags that every command about runs has.
type clusterOptions struct {
	address, remote string
	discovered      bool // this command has brought the mirrors up to date
}

// readsClusters lists the commands that can be pointed at a cluster's runs. The root is status.
func readsClusters() []string {
	return []string{"oarlock", "status", "runs", "web", "show", "wait", "stop", "start", "resume", "logs", "diff", "drop", "pick", "land", "open"}
}

func addClusterFlags(app *App, root *cobra.Command) {
	for _, cmd := range append(root.Commands(), root) {
		cluster, from := "also find the runs at the Temporal server `HOST:PORT`", "with --cluster: the runs' git remote, as a name or a `URL`, if no remote here is it"
		switch name := cmd.Name(); {
		case name == "run":
			cluster, from = "run it on the workers of the Temporal server at `HOST:PORT`", "with --cluster: the git remote that the workers share, as a name or a `URL` (default origin)"
		case name == "start":
			cluster = "with --into: also find the runs at the Temporal server `HOST:PORT`"
		case name == "worker":
			cluster, from = "the Temporal server's `HOST:PORT`", "the one git remote to serve, as a name or a `URL` (default origin)"
		case !slices.Contains(readsClusters(), name):
			continue
		}
		cmd.Flags().StringVar(&app.cluster.address, "cluster", "", cluster)
		if cmd.Flags().Lookup("remote") == nil {
			cmd.Flags().StringVar(&app.cluster.remote, "remote", "", from)
		}
	}
}

// chosenCluster is where new work goes; nil for this machine.
func (a *App) chosenCluster(ctx context.Context) (*mirror.Cluster, error) {
	if a.cluster.address == "" {
		return nil, nil
	}
	checkout, _ := a.checkout()
	url := remote.Locate(ctx, checkout, cmp.Or(a.cluster.remote, "origin"))
	if a.cluster.remote == "" && url == "origin" {
		return nil, problem.New(problem.Usage, "a cluster needs a git remote, and there is no origin here").
			WithHint("give one that every worker can push to, with --remote URL")
	}
	return &mirror.Cluster{Address: a.cluster.address, Remote: url}, nil
}

// rediscoverEvery is how often a command that stays looks for new runs.
const rediscoverEvery = 10 * time.Second

// joinCluster mirrors the runs of the cluster that the command was given, so that it finds them as any others.
func (a *App) joinCluster(cmd *cobra.Command) error {
	ctx, c := cmd.Context(), mirror.Cluster{Address: a.cluster.address}
	if c.Address == "" && !cmd.Flags().Changed("cluster") {
		if a.cluster.remote != "" {
			return problem.New(problem.Usage, "--remote is for a cluster").WithHint("give --cluster HOST:PORT too")
		}
		return a.refreshLiveRuns(cmd)
	}
	if _, port, err := net.SplitHostPort(c.Address); err != nil || port == "" {
		return problem.New(problem.Usage, "%q is not the address of a Temporal server", c.Address).WithHint("give HOST:PORT, as in --cluster localhost:7233")
	}
	if !slices.Contains(readsClusters(), cmd.Name()) {
		return nil
	}
	s, err := a.store()
	if err != nil {
		return err
	}
	checkout, err := a.checkout()
	if err != nil {
		return err
	}
	// land has a --remote of its own, which is the cluster's when nothing is to be pushed.
	if cmd.Name() == "land" && !cmd.Flags().Changed("pr") && !cmd.Flags().Changed("push") {
		own := cmd.Flags().Lookup("remote")
		a.cluster.remote = own.Value.String()
		_ = own.Value.Set("") // any string will do
	}
	if a.cluster.remote != "" {
		c.Remote = remote.Locate(ctx, checkout, a.cluster.remote)
	}
	warnings, err := mirror.Discover(ctx, s, c, checkout)
	a.warnAll(warnings)
	a.cluster.discovered = err == nil
	if err == nil && (cmd.Name() == "web" || cmd.Flags().Changed("watch")) {
		go func() {
			for range time.Tick(rediscoverEvery) {
				// A run that is known says by itself when its cluster does not answer.
				_, _ = mirror.Discover(ctx, s, c, checkout)
			}
		}()
	}
	return err
}

// refreshLiveRuns is for the commands that list. One that is given a name refreshes only that run.
func (a *App) refreshLiveRuns(cmd *cobra.Command) error {
	if !slices.Contains([]string{"oarlock", "status", "runs"}, cmd.Name()) {
		return nil
	}
	s, err := a.store()
	if err != nil {
		return err
	}
	warnings, err := run.RefreshUnfollowed(cmd.Context(), s)
	a.warnAll(warnings)
	return err
}

func workerCommand(app *App) *cobra.Command {
	spec := mirror.WorkerSpec{Checkpoint: text.Duration(10 * time.Second)}
	cmd := &cobra.Command{
		Use:   "worker --cluster HOST:PORT --remote URL",
		Short: "Do the tasks of plans that run on a cluster",
		Long: `Do the tasks of plans that run on a cluster: those of one git remote, and only those whose coding CLIs are on PATH.
Whoever can reach the Temporal namespace and push to the remote can run commands on this machine, as you.

On TERM or Ctrl-C it takes nothing new and exits when its tasks have ended. A second signal hands them to other workers.`,
		Example: "  oarlock worker --cluster temporal.example.com:7233 --remote git@example.com:shop.git --slots 4",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case app.cluster.address == "":
				return problem.New(problem.Usage, "a worker needs a cluster").WithHint("usage: %s", cmd.UseLine())
			case spec.Slots < 1:
				return problem.New(problem.Usage, "a worker cannot have %d slots", spec.Slots).WithHint("give --slots 1 or more")
			case spec.Checkpoint <= 0:
				return problem.New(problem.Usage, "%s is no time between checkpoints", spec.Checkpoint).WithHint("give one such as --checkpoint 15s")
			}
			c, err := app.chosenCluster(cmd.Context())
			if err != nil {
				return err
			}
			s, err := app.store()
			if err != nil {
				return err
			}
			spec.JSON = app.JSON
			return mirror.BecomeWorker(s, *c, spec)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&spec.Slots, "slots", 4, "how many tasks to do at once")
	flags.StringVar(&spec.Name, "name", "", "the worker's `NAME` in tasks' records (default: from the host's)")
	flags.StringVar(&spec.CopyFrom, "copy-from", "", "the `FOLDER` that has the files under a plan's copy (default: the current one)")
	flags.Var(&spec.Checkpoint, "checkpoint", "how often to push a task's work so far")
	return cmd
}
