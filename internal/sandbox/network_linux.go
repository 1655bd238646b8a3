package sandbox

import (
	"errors"
	"os"
	"syscall"
)

// withoutLoopback is nil unless an outer sandbox, such as Codex's, forbids sockets. bubblewrap could then not bring
// a loopback up, so it is started in a network that has nothing at all.
func withoutLoopback() *syscall.SysProcAttr {
	socket, err := syscall.Socket(syscall.AF_NETLINK, syscall.SOCK_RAW|syscall.SOCK_CLOEXEC, syscall.NETLINK_ROUTE)
	if err == nil {
		_ = syscall.Close(socket)
	}
	if !errors.Is(err, os.ErrPermission) {
		return nil
	}
	same := func(id int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
	}
	return &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET, UidMappings: same(os.Getuid()), GidMappings: same(os.Getgid())}
}
