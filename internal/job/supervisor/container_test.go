package supervisor_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"oarlock/internal/backend"
	"oarlock/internal/job"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/store"
	"oarlock/internal/testkit"
)

// scriptedEngine has one container, which runs until the file "exit" gives it a code. Other files change what it says.
const scriptedEngine = `cd "$(dirname "$0")/../engine"
echo "$*" >> calls
[ -e down ] && { echo "Cannot connect to the Docker daemon" >&2; exit 1; }
case $1 in
version) echo "Client: Docker Engine"; [ ! -e rootless ] || printf 'Server:\n rootlesskit:\n  Version: 2.0.2\n' ;;
create) [ -e pulling ] && exec sleep 600; touch container ;;
start) [ -e twice ] && { touch again; echo second >> logged; exit 125; }
	touch started; until [ -s exit ]; do sleep 0.05; done; exit "$(cat exit)" ;;
logs) cat logged ;;
stop) echo 143 > exit ;;
rm) [ -e busy ] || rm -f container ;;
container)
	[ -e container ] || { echo "Error: No such container: $3" >&2; exit 1; }
	never=0001-01-01T00:00:00Z status=created running=false oom=false code=0
	began=$never ended=$never
	[ -e started ] && status=running running=true began=2020-01-01T00:00:00Z
	[ -s exit ] && status=exited running=false ended=2020-01-01T00:00:01Z code=$(cat exit)
	[ -e again ] && began=2020-01-01T00:00:02Z ended=2020-01-01T00:00:03Z
	[ -e unseen ] && ended=$never
	[ -e oom ] && oom=true
	printf '[{"State":{"Status":"%s","Running":%s,"OOMKilled":%s,"ExitCode":%s,"StartedAt":"%s","FinishedAt":"%s"},"HostConfig":{"Memory":0}}]' \
		$status $running $oom "$code" $began $ended ;;
esac`

func engineWorld(t *testing.T) world {
	t.Helper()
	w := newWorld(t)
	w.Script("docker", scriptedEngine)
	w.Write("../engine/calls", "")
	w.Write("../engine/logged", "")
	return w
}

func (w world) inContainer() *job.Job {
	w.t.Helper()
	return w.start(job.Spec{Command: []string{"make"}, Backend: backend.Options{Kind: backend.Docker, Image: "builder"}})
}

func (w world) survey() supervisor.Action {
	w.t.Helper()
	var surveyed []supervisor.Surveyed
	w.JSON(&surveyed, "resume", "--all")
	return surveyed[0].Action
}

func (w world) releaseAll() error {
	return backend.Release(w.t.Context(), w.jobs.Store, testkit.Must(store.Get(w.jobs.Store, (*store.Tx).AllResources))(w.t)...)
}

func TestOOMKilledWhileTheContainerRuns(t *testing.T) {
	w := engineWorld(t)
	j := w.inContainer()
	w.Write("../engine/oom", "")
	w.kill(j.Shim, j.Last().Handle.Process)
	testkit.Equal(t, "status", w.get(j).Status, job.Running)
	testkit.Equal(t, "exit status of a resume", w.Run("resume", j.Name).Status, 3)
	testkit.Equal(t, "action", w.survey(), supervisor.Reattached)

	w.Write("../engine/exit", "0")
	j = w.ends(j, job.Succeeded, "")
	testkit.Equal(t, "oomKilled", j.OOMKilled, false)
	testkit.Equal(t, "starts", strings.Count(w.Read("../engine/calls"), "\nstart "), 1)
}

func TestASilentEngineProvesNothing(t *testing.T) {
	w := engineWorld(t)
	j := w.inContainer()
	w.kill(j.Shim, j.Last().Handle.Process)
	w.Write("../engine/down", "")
	testkit.Equal(t, "action", w.survey(), supervisor.Unknown)
	testkit.Equal(t, "exit status of a resume", w.Run("resume", j.Name).Status, 3)
	testkit.Contains(t, w.Run("stop", j.Name).Stderr, "cannot tell", "Cannot connect")
	testkit.Contains(t, w.Run("start", "--in", "docker", "--image", "builder", "--", "make").Stderr, "Cannot connect", "OARLOCK_ENGINE")

	// Nor does another engine, which never had the container.
	w.Sh("rm ../engine/down ../engine/container")
	testkit.Contains(t, w.With("DOCKER_CONTEXT=another").OK("resume", "--all"), "unknown")
	testkit.Equal(t, "action", w.survey(), supervisor.Reconciled)
	testkit.Contains(t, w.ends(j, job.Lost, "").Evidence, "removed")
}

func TestACodeThatTheEngineDidNotSeeIsNoSuccess(t *testing.T) {
	w := engineWorld(t)
	j := w.inContainer()
	w.Write("../engine/unseen", "")
	w.Write("../engine/exit", "0")
	testkit.Equal(t, "exit code", w.ends(j, job.Lost, "").ExitCode, nil)
}

func TestAnEarlierExitIsNotTakenForAResumes(t *testing.T) {
	w := engineWorld(t)
	j := w.inContainer()
	w.Write("../engine/exit", "0")
	w.ends(j, job.Succeeded, "")
	w.With("OARLOCK_FAILPOINT=job.committed:1").Run("resume", j.Name)
	testkit.Equal(t, "launches", w.ends(j, job.Lost, "").Launches(), 2)
}

func TestACatchUpLeavesOutAnEarlierLaunchsLines(t *testing.T) {
	w := engineWorld(t)
	j := w.inContainer()
	w.Write("../engine/exit", "0")
	w.ends(j, job.Succeeded, "")
	w.Write("../engine/logged", "first, and dated after its exit\n")
	w.Write("../engine/twice", "")
	w.OK("resume", j.Name)
	testkit.Equal(t, "output", testkit.Must(w.ends(j, job.Succeeded, "").Output(100))(t), "second\n")
}

func TestAContainerStaysOnRecordUntilItIsProvenGone(t *testing.T) {
	w := engineWorld(t)
	w.With("OARLOCK_FAILPOINT=backend.container.made:1").Run("start", "--in", "docker", "--image", "builder", "--", "make")
	j := w.ends(testkit.Must(w.jobs.List(t.Context(), job.Filter{}))(t)[0], job.Lost, "")
	w.Write("../engine/busy", "")
	testkit.Contains(t, w.releaseAll().Error(), "still there")
	testkit.Equal(t, "cleanupIncomplete", w.get(j).CleanupIncomplete, true)

	testkit.OK(t, os.Remove(filepath.Join(w.Root, "engine", "busy")))
	testkit.OK(t, w.releaseAll())
	testkit.Equal(t, "the container exists", w.Exists("../engine/container"), false)
	w.leavesNothing()
}

func TestAStopDoesNotWaitForAPull(t *testing.T) {
	w := engineWorld(t)
	w.Write("../engine/pulling", "")
	start := w.Command("start", "--name", "work", "--in", "docker", "--image", "builder", "--", "make")
	testkit.OK(t, start.Start())
	testkit.Eventually(t, "the pull", func() bool { return strings.Contains(w.Read("../engine/calls"), "create") })
	testkit.Contains(t, w.OK("stop", "work"), "work stopped")
	testkit.OK(t, start.Wait())
	w.leavesNothing()
}

// Rootless Docker maps root to the caller, and the caller's own uid to one that cannot write the mount.
func TestRootlessDockerRunsAsTheCaller(t *testing.T) {
	w := engineWorld(t)
	w.Write("../engine/rootless", "")
	testkit.Equal(t, "rootless", w.inContainer().Spec.Backend.Engine.Rootless, true)
	testkit.Contains(t, w.Read("../engine/calls"), "--user 0:0")
}

func TestAMemoryLimitThatTheEngineDropsIsRefused(t *testing.T) {
	w := engineWorld(t)
	refused := w.Run("start", "--in", "docker", "--image", "builder", "--memory", "1g", "--", "make")
	testkit.Equal(t, "exit status", refused.Status, 1)
	testkit.Contains(t, refused.Stderr, "cannot limit", "--memory")
	testkit.Equal(t, "it ran", w.Exists("../engine/started"), false)
}
