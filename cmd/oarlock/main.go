// Command oarlock lets one person run many coding agents on one repository.
package main

import (
	"os"
	"path/filepath"
	"slices"

	"oarlock/internal/adapter/acp"
	"oarlock/internal/adapter/acp/client"
	"oarlock/internal/backend"
	"oarlock/internal/cli"
	"oarlock/internal/gc"
	"oarlock/internal/hook"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/notify"
	"oarlock/internal/proc"
	"oarlock/internal/sandbox"
	"oarlock/internal/standin"
	"oarlock/internal/store"
)

func main() { os.Exit(run(os.Args[1:])) }

// run dispatches what must start fast or stay small before the command tree is built.
func run(args []string) int {
	if filepath.Base(os.Args[0]) == standin.Program {
		return standin.Main(args, os.Stdin, os.Stdout, os.Stderr)
	}
	store.AfterCommit = notify.Observe
	if len(args) > 0 && args[0] == "hook" && !slices.Contains(args, "--help") && !slices.Contains(args, "-h") {
		return hook.Main(args[1:])
	}
	if len(args) > 0 && args[0] == sandbox.Word {
		return sandbox.Main(args[1:], os.Stderr)
	}
	if len(args) > 0 && args[0] == acp.Word {
		return client.Main(args[1:], os.Stdin, os.Stdout)
	}
	proc.NoteProgram()
	store.Collector = gc.MakeRoom
	if len(args) > 0 && args[0] == backend.ShimWord {
		return supervisor.ShimMain(args[1:])
	}
	return cli.Main(args, os.Stdin, os.Stdout, os.Stderr)
}
