package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"oarlock/internal/problem"
)

// Seatbelt can only allow and deny. It has no mounts, so git works in the private git directory itself, and no
// loopback but the machine's, so the ports that are in use at the start are denied.

const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork pseudo-tty ipc-posix-sem ipc-posix-shm user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.proc"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger" "com.apple.system.notification_center"))
(allow file-read-metadata)
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write* file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
`

// seatbeltProfile relies on the last rule that matches being the one that counts.
func (b *Box) seatbeltProfile(portsInUse []string) string {
	var p strings.Builder
	p.WriteString(seatbeltBase)
	rule := func(format string, texts ...string) {
		quoted := make([]any, len(texts))
		for i, s := range texts {
			quoted[i] = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(s) + `"`
		}
		fmt.Fprintf(&p, format+"\n", quoted...)
	}
	for _, m := range b.Mounts {
		switch m.Kind {
		case readable:
			rule("(allow file-read* file-map-executable (subpath %s))", m.Path)
		case writable, rebuilt:
			rule("(allow file-read* file-map-executable file-write* (subpath %s))", m.Path)
			rule("(allow network-bind network-outbound (subpath %s))", m.Path)
		case hidden:
			rule("(deny file-read-data file-write* (subpath %s))", m.Path)
		}
	}
	if b.Tree.Root != "" {
		rule("(deny file-write* (literal %s) (literal %s) (regex %s))", b.Tree.Root, b.Tree.GitDir, "^"+regexp.QuoteMeta(b.Tree.Root)+`/(.*/)?\.[gG][iI][tT](/|$)`)
		rule("(deny file-write-create (require-all (subpath %s) (vnode-type SYMLINK)))", b.Tree.GitDir)
		for _, name := range []string{"config", "config.worktree", "commondir", "hooks", "modules", "git-crypt", "objects/info"} {
			rule("(deny file-write* (subpath %s))", filepath.Join(b.Tree.GitDir, name))
		}
	}
	if b.Network {
		rule(`(allow network-bind network-inbound (local ip "*:*"))`)
		rule(`(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))`)
		rule(`(allow system-socket)`)
		rule(`(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"))`)
		return p.String()
	}
	rule(`(allow network-bind network-inbound (local tcp "localhost:*"))`)
	rule(`(allow network-outbound (remote tcp "localhost:*"))`)
	for _, port := range portsInUse {
		rule("(deny network-outbound (remote tcp %s))", "localhost:"+port)
	}
	return p.String()
}

func (b *Box) seatbeltCommand(ctx context.Context, s scratch, env []string) (args, confined []string, err error) {
	listed, err := exec.CommandContext(ctx, "/usr/sbin/netstat", "-an", "-p", "tcp").Output()
	if err != nil && !b.Network {
		return nil, nil, problem.New(Unavailable, "the sandbox cannot be enforced here: netstat does not list the ports in use: %w", err)
	}
	real, err := filepath.EvalSymlinks(string(s))
	if err != nil {
		return nil, nil, err
	}
	s = scratch(real)
	// Tools look in the command's own home, so that has a link to each thing that is shown of the person's.
	var linked []string
	for _, m := range b.Mounts {
		name, inHome := strings.CutPrefix(m.Path, b.Home+"/")
		if inHome && m.Kind != hidden && !slices.ContainsFunc(linked, func(dir string) bool { return within(dir, m.Path) }) {
			at := filepath.Join(s.home(), name)
			linked, err = append(linked, m.Path), errors.Join(err, os.MkdirAll(filepath.Dir(at), 0o700), os.Symlink(m.Path, at))
		}
	}
	b.Mounts = inOrder(append(b.Mounts, mount{Path: s.home(), Kind: writable}, mount{Path: s.tmp(), Kind: writable}, mount{Path: b.Tree.GitDir, Kind: writable},
		mount{Path: filepath.Join(b.Tree.Repo, "config"), Kind: readable}, mount{Path: filepath.Join(b.Tree.Shared().GitDir, "config.worktree"), Kind: readable}))
	args = append([]string{b.Program, "-p", b.seatbeltProfile(listeningPorts(string(listed)))}, b.Args...)
	return args, append(b.environment(env), "HOME="+s.home(), "TMPDIR="+s.tmp()), errors.Join(err, writeJSON(s.record(), loan{Tree: b.Tree, InPlace: true}))
}

// listeningPorts reads netstat's lines, such as "tcp4 0 0 127.0.0.1.5432 *.* LISTEN".
func listeningPorts(netstat string) (ports []string) {
	for line := range strings.Lines(netstat) {
		if f := strings.Fields(line); len(f) >= 6 && f[5] == "LISTEN" {
			ports = append(ports, f[3][strings.LastIndex(f[3], ".")+1:])
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ports)))
}
