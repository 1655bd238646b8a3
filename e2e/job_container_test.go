//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/proc"
	"oarlock/internal/testkit"
)

func podmanWorld(t *testing.T) *World {
	t.Helper()
	t.Parallel()
	return NewWorld(t).UsePodman()
}

func (w *World) startInContainer(name string, args ...string) gjson.Result {
	w.T.Helper()
	return w.Get(append([]string{"start", "--name", name, "--in", "docker", "--image", Image}, args...)...)
}

func TestContainerOutOfMemoryIsToldFromExit137(t *testing.T) {
	w := podmanWorld(t)
	w.startInContainer("hungry", "--memory", "32m", "--", "test -e fed && exit 137; exec dd if=/dev/zero of=/dev/null bs=128M count=1")
	w.jobEnds("hungry", "status", "failed", "exitCode", 137, "oomKilled", true, "memoryExhausted", true, "exitReason", "memory-exhaustion (oom-killed)")
	w.Write("fed", "")
	w.hasFields(w.Get("resume", "hungry"), "mode", "docker-start")
	w.jobEnds("hungry", "status", "failed", "exitCode", 137, "oomKilled", false, "memoryExhausted", false, "exitReason", "")
	testkit.Equal(t, "files left in the checkout", w.Git("status", "--porcelain"), "?? fed")
}

func TestAFileOutsideTheMountSurvivesBothResumes(t *testing.T) {
	w := podmanWorld(t)
	w.Write(`odd, "dir": x/keep`, "")
	w.World = w.In(`odd, "dir": x`).With("TOKEN=value-of-a-secret", "OTHER=unnamed")
	first := w.startInContainer("count", "--env", "TOKEN", "--",
		`echo x >> /tmp/count; echo "$(id -u) $PWD $TOKEN [$OTHER$HTTP_PROXY$OARLOCK_LAUNCH]" > seen; wc -l < /tmp/count; exit 3`).Get("sessionName").Str
	w.jobEnds("count", "exitCode", 3)
	testkit.Equal(t, "what it saw", w.Read("seen"), fmt.Sprintf("%d %s value-of-a-secret []\n", os.Getuid(), w.Dir))

	w.hasFields(w.Get("resume", "count"), "mode", "docker-start", "sessionName", first, "previousSessionName", first, "snapshotImage", "")
	w.jobEnds("count", "exitCode", 3, "launches", 2)
	resumed := w.hasFields(w.Get("resume", "count", "--", `echo "kept $(wc -l < /tmp/count) ${#TOKEN}"`), "mode", "docker-snapshot", "previousSessionName", first)
	w.jobEnds("count", "status", "succeeded", "sessionName", resumed.Get("sessionName").Str)
	testkit.Equal(t, "log", w.OK("logs", "count"), "1\n2\nkept 2 17")
	testkit.Equal(t, "the secret, in the store or the snapshot",
		w.Sh(`set +e; grep -rl value-of-a-secret "$OARLOCK_HOME"; podman image inspect `+resumed.Get("snapshotImage").Str+" | grep value-of; true"), "")

	var kinds []string
	for _, r := range w.ownedResources() {
		kinds = append(kinds, string(r.Kind))
	}
	slices.Sort(kinds)
	testkit.Equal(t, "resources", fmt.Sprint(kinds), "[container container image]")
	w.OK("gc", "--older-than", "0s")
	testkit.Equal(t, "what podman has", w.Sh("podman ps -aq; podman images -a --format '{{.Repository}}:{{.Tag}}'"), Image)
	w.jobsLeftNothing()
}

func TestContainerLogIsExactAcrossDeaths(t *testing.T) {
	w := podmanWorld(t)
	w.startInContainer("talk", "--", "seq 1 5000; "+untilFile("a")+"; seq 5001 10000; "+untilFile("b")+"; rm a b; seq 10001 14999; echo 15000; exit 5")
	client := func() int64 { return w.Get("show", "talk").Get("pid").Int() }
	lastLine := func(want string) {
		testkit.Eventually(t, "line "+want, func() bool { return w.OK("logs", "talk", "--tail", "1") == want })
	}
	logIs := func(script string) { // a failure shows the difference
		t.Helper()
		testkit.Equal(t, "wrong lines", w.Sh("oarlock logs talk --raw > ../got; ("+script+") | diff - ../got | head -20"), "")
	}

	// The shim and the client's keeper die, and a new shim sees the end.
	lastLine("5000")
	w.sigkill(int64(testkit.Must(proc.Inspect(int(client())))(t).Parent))
	w.sigkill(w.Get("show", "talk").Get("shimPid").Int())
	w.Write("a", "")
	lastLine("10000")
	w.hasFields(w.Get("resume", "--all"), "0.action", "reattached")
	w.Write("b", "")
	w.jobEnds("talk", "status", "failed", "exitCode", 5)
	logIs("seq 15000")

	// The engine's client dies, then the shim, and the end comes with nobody there.
	container := w.Get("resume", "talk").Get("sessionName").Str
	lastLine("5000")
	w.sigkill(client())
	w.Write("a", "")
	lastLine("10000")
	w.sigkill(w.Get("show", "talk").Get("shimPid").Int())
	w.Write("b", "")
	w.Sh("podman wait " + container)
	w.hasFields(w.Get("resume", "--all"), "0.action", "reconciled", "0.exitCode", 5)
	logIs("seq 15000; seq 15000")
}

func TestContainerStopsAndSaysWhyItCannotStart(t *testing.T) {
	w := podmanWorld(t)
	w.OK("start", "--name", "outer", "--", "oarlock start --name server --in docker --image "+Image+" -- 'echo up; exec sleep 600'")
	w.Finish("outer") // whose shim has adopted the container's monitor, and must leave it alone
	w.awaitLog("server", "up")
	w.hasFields(w.Get("stop", "server"), "status", "stopped", "exitCode", 143)

	// Without podman's init, which is a package of its own, it is the engine that misses the program.
	conf := filepath.Join(w.Root, "containers.conf")
	w.Write(conf, strings.Replace(w.Read(conf), "[containers]", "[containers]\ninit_path = \"/no/such/init\"", 1))
	failed := w.Run("start", "--name", "typo", "--in", "docker", "--image", Image, "--", "no-such-program", "x")
	testkit.Equal(t, "exit status", failed.Status, 1)
	testkit.Contains(t, failed.Stderr, "did not start", "no-such-program")
	w.OK("resume", "typo", "--", "true")
	w.Finish("typo")
	testkit.Equal(t, "running containers", w.Sh("podman ps -q"), "")
}

// The image is empty but for links: podman mounts this machine's /usr and the CLI into it, and shares its loopback.
func TestAgentInAContainerWorksInItsOwnWorktree(t *testing.T) {
	withClaudeAndCodex(t, func(t *testing.T, w *World, cli mockmodel.CLI) {
		w.UsePodman()
		native := w.Sh(`find "$(dirname "$(readlink -f "$(command -v ` + cli + `)")")/../.." -type f -size +50M \( -name ` + cli + ` -o -name ` + cli + `.exe \) | head -1`)
		conf := filepath.Join(w.Root, "containers.conf")
		w.Write(conf, strings.Replace(w.Read(conf), `netns = "none"`,
			fmt.Sprintf("netns = \"host\"\nvolumes = [\"/usr:/usr:ro\", \"%s:/opt/cli:ro\"]", filepath.Dir(filepath.Dir(native))), 1))
		w.Sh(`mkdir ../image && cd ../image && mkdir -m 1777 tmp && mkdir sbin && ln -s usr/bin usr/lib usr/lib64 . &&
			ln -s /opt/cli/bin/` + filepath.Base(native) + ` sbin/` + cli + ` && tar -c . | podman import -q - localhost/cli:1`)

		lane := w.Model.Script("BOXED", mockmodel.Shell("echo first-$((6*7)) | tee made; ls "+w.Repo+" > outside"), mockmodel.Say("one"), mockmodel.Say("two"))
		args := []string{"start", "--name", "maya", "--in", "docker", "--image", "localhost/cli:1", "--agent", cli, "--allow", "shell", "BOXED in"}
		forTheMock := regexp.MustCompile(`(?i)^(ANTHROPIC|CLAUDE|OPENAI)_|_PROXY$`)
		for _, entry := range w.Env {
			if name, _, _ := strings.Cut(entry, "="); forTheMock.MatchString(name) {
				args = append(args, "--env", name)
			}
		}
		if cli == mockmodel.Codex {
			args = append(args, "--", "-c", `model="gpt-5.5"`, "-c", `model_provider="mock"`,
				"-c", "analytics.enabled=false", "-c", "features.plugins=false", "-c", "features.apps=false",
				"-c", `model_providers.mock={name="mock",base_url="`+w.Model.URL+`/v1",env_key="OPENAI_API_KEY",wire_api="responses"}`)
		}
		w.OK(args...)
		first := w.jobEnds("maya", "status", "succeeded", "finalText", "one", "branch", "oarlock/maya", "warnings", "[]")
		testkit.Equal(t, "its work", w.Git("show", "oarlock/maya:made"), "first-42")
		testkit.Equal(t, "what it saw of the repository", w.Git("show", "oarlock/maya:outside"), "")
		testkit.Equal(t, "the checkout", w.Git("status", "--porcelain"), "")

		w.hasFields(w.Get("resume", "maya", "--prompt", "and then?"), "mode", "conversation")
		w.jobEnds("maya", "status", "succeeded", "finalText", "two", "agent.conversationId", first.Get("conversationId").Str)
		testkit.Contains(t, lane.Told(), "BOXED in", "first-42", "and then?")
	})
}
