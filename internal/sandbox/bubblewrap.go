package sandbox

import (
	"cmp"
	"os"
)

// isolation is how one start is set apart, beyond its files.
type isolation struct {
	network bool // bubblewrap makes it a network of its own
	// tied ends the command with its starter. A job's command must outlive its shim, and gets TERM before KILL.
	tied bool
}

// bubblewrapArgs ends where the command begins.
func (b *Box) bubblewrapArgs(apart isolation) []string {
	// Root keeps its capabilities unless they are dropped, and could then undo the mounts.
	args := []string{"--unshare-user-try", "--unshare-pid", "--unshare-ipc", "--new-session", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"}
	if apart.network {
		args = append(args, "--unshare-net")
	}
	if apart.tied {
		args = append(args, "--die-with-parent")
	}
	for _, m := range b.Mounts {
		switch from := cmp.Or(m.From, m.Path); m.Kind {
		case readable:
			args = append(args, "--ro-bind-try", from, m.Path)
		case writable, rebuilt:
			args = append(args, "--bind", from, m.Path)
		case link:
			args = append(args, "--symlink", from, m.Path)
		case hidden:
			if info, err := os.Stat(m.Path); err == nil && info.IsDir() {
				args = append(args, "--tmpfs", m.Path)
			} else if err == nil {
				args = append(args, "--ro-bind", os.DevNull, m.Path)
			}
		}
	}
	return append(args, "--remount-ro", "/", "--chdir", b.Dir, "--")
}
