package sandbox

import "syscall"

func withoutLoopback() *syscall.SysProcAttr { return nil }
