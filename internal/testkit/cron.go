package testkit

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// Cron sets the world up as docs/fleet.md says, and returns a function that runs that page's crontab line as cron would.
// The plan is ~/nightly.yaml. secrets are variables, each NAME=value, to add to the saved environment.
func (w *World) Cron(secrets ...string) (night func() (log string, status int)) {
	w.T.Helper()
	_, section, _ := strings.Cut(w.Read(filepath.Join(ModuleRoot(), "docs", "fleet.md")), "\n## Every night\n")
	blocks := regexp.MustCompile("(?s)```crontab\n(?:\\S+ ){5}([^\n]*)\n```.*?```sh\n(.*?)```").FindStringSubmatch(section)
	if blocks == nil || strings.Contains(blocks[1], "%") {
		w.T.Fatalf("the page has no single crontab line without a %%, and a setup after it: %q", blocks)
	}
	OK(w.T, os.Symlink(w.Repo, filepath.Join(w.Home, "shop")))
	w.Sh(blocks[2])
	file, log := filepath.Join(w.Home, ".nightly.env"), filepath.Join(w.Home, "nightly.log")
	saved := w.Read(file)
	for _, variable := range append(secrets, worldVariable+"="+w.Root, "GIT_CONFIG_NOSYSTEM=1", "TMPDIR="+filepath.Join(w.Root, "tmp")) {
		saved += "export '" + variable + "'\n"
	}
	w.Write(file, saved)
	return func() (string, int) {
		w.T.Helper()
		w.Write(log, "")
		cmd := w.In(w.Home).Program("/bin/sh", "-c", `exec /bin/sh -c "$0" <&-`, blocks[1])
		cmd.Env = []string{"HOME=" + w.Home, "LOGNAME=test", "SHELL=/bin/sh", "PATH=/usr/bin:/bin"}
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so it has no terminal
		r := w.Exec(cmd)
		Equal(w.T, "what cron would mail", r.Stdout+r.Stderr, "")
		return w.Read(log), r.Status
	}
}
