package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"oarlock/internal/backend"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
)

// handover is what a new shim gets over its socket. The job's lock travels with it, so it is never
// free meanwhile, and the environment touches no disk.
type handover struct {
	Oarlock string
	Env     []string
}

func sendHandover(socket *os.File, lock *proc.Lock, h handover) error {
	fd := int(socket.Fd())
	err := unix.Sendmsg(fd, []byte{0}, unix.UnixRights(int(lock.File().Fd())), nil, 0)
	if err == nil {
		// Not JSON, which would change a value that is not UTF-8. The empty word shows that nothing was cut off.
		_, err = socket.WriteString(strings.Join(append([]string{h.Oarlock}, h.Env...), "\x00") + "\x00\x00")
	}
	if err == nil {
		err = unix.Shutdown(fd, unix.SHUT_WR)
	}
	// A shim that has died already is found out by its missing report.
	if err != nil && !errors.Is(err, unix.EPIPE) && !errors.Is(err, unix.ECONNRESET) && !errors.Is(err, unix.ENOTCONN) {
		return fmt.Errorf("hand the job to its shim: %w", err)
	}
	return nil
}

var errCutOff = errors.New("the job's starter died before it had handed the job over")

func receiveHandover(socket *os.File) (*proc.Lock, handover, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := unix.Recvmsg(int(socket.Fd()), make([]byte, 1), control, 0)
	if err != nil {
		return nil, handover{}, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) != 1 {
		return nil, handover{}, errCutOff
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) != 1 {
		return nil, handover{}, errCutOff
	}
	lock := proc.InheritLock(fds[0])
	data, err := io.ReadAll(socket)
	body, whole := strings.CutSuffix(string(data), "\x00\x00")
	if err != nil || !whole {
		lock.Unlock()
		return nil, handover{}, errCutOff
	}
	words := strings.Split(body, "\x00")
	return lock, handover{Oarlock: words[0], Env: words[1:]}, nil
}

// sendReport is the shim's answer: no failure if the command runs or waits.
func sendReport(socket *os.File, failure error) {
	_ = json.NewEncoder(socket).Encode(problem.ReplyTo(failure)) // the job goes on without its starter
}

var errNoReport = errors.New("the job's shim died before the command began")

func awaitReport(socket *os.File) error {
	var r problem.Reply
	if err := json.NewDecoder(socket).Decode(&r); err != nil {
		return problem.New(backend.CannotStart, "%w", errNoReport).WithHint("see: oarlock doctor")
	}
	return r.Err()
}
