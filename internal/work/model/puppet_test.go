package model

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"oarlock/internal/testkit"
)

// puppetScript is the command of every job and task: a shell that runs what the test sends it. So
// the test can look at the worktree after each move, and orders all actors without waiting for a time.
const puppetScript = `
exec <"$1/$2.fifo" >"$1/answers.fifo" 2>&1
echo "@arrived $2 $PWD"
while read -r command; do
	eval "$command" </dev/null
	printf '\n@status %d\n' $?
done
`

// patience only ends a test that would hang.
const patience = 2 * time.Minute

// stage holds the pipes to the puppets. It has both ends of each open, so opening never blocks.
type stage struct {
	pipes   map[string]*os.File
	answers chan string
}

const curtain = "@closed"

func newStage(w *world) *stage {
	s := &stage{pipes: map[string]*os.File{}, answers: make(chan string)}
	for _, name := range []string{"one", "two", "answers"} {
		testkit.OK(w.T, syscall.Mkfifo(w.in(name+".fifo"), 0o600))
		s.pipes[name] = testkit.Must(os.OpenFile(w.in(name+".fifo"), os.O_RDWR, 0))(w.T)
	}
	lines := bufio.NewScanner(s.pipes["answers"])
	go func() {
		defer close(s.answers)
		for lines.Scan() && lines.Text() != curtain {
			s.answers <- lines.Text()
		}
	}()
	return s
}

func puppetCommand(w *world, name string) []string {
	return []string{"sh", filepath.Join(w.machine.Root, "puppet.sh"), w.dir, name}
}

func (s *stage) send(name, line string) { fmt.Fprintln(s.pipes[name], line) }

// run has a puppet run a command, and returns its output and status.
func (s *stage) run(name, command string) (string, int) {
	s.send(name, command)
	var output strings.Builder
	for {
		select {
		case line := <-s.answers:
			if status, ok := strings.CutPrefix(line, "@status "); ok {
				n, _ := strconv.Atoi(status)
				return output.String(), n
			}
			output.WriteString(line + "\n")
		case <-time.After(patience):
			panic(hang(name + " to run " + command))
		}
	}
}

// hang ends a sequence that waits in vain for this.
type hang string

func (s *stage) close() {
	s.send("answers", curtain)
	for range s.answers {
	}
	for _, pipe := range s.pipes {
		pipe.Close()
	}
}
