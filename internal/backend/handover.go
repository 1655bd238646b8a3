package backend

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"oarlock/internal/problem"
	"oarlock/internal/proc"
)

// Handover is what a new shim gets over its socket. The job's lock travels with it, so it is never
// free meanwhile, and the environment touches no disk.
type Handover struct {
	Oarlock string
	Env     []string
}

// SendHandover gives a new shim its job. The caller then closes its own file of the lock.
func SendHandover(socket *os.File, lock *proc.Lock, h Handover) error {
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

// ReceiveHandover is the shim's side of SendHandover.
func ReceiveHandover(socket *os.File) (*proc.Lock, Handover, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := unix.Recvmsg(int(socket.Fd()), make([]byte, 1), control, 0)
	if err != nil {
		return nil, Handover{}, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) != 1 {
		return nil, Handover{}, errCutOff
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) != 1 {
		return nil, Handover{}, errCutOff
	}
	lock := proc.InheritLock(fds[0])
	data, err := io.ReadAll(socket)
	body, whole := strings.CutSuffix(string(data), "\x00\x00")
	if err != nil || !whole {
		lock.Unlock()
		return nil, Handover{}, errCutOff
	}
	words := strings.Split(body, "\x00")
	return lock, Handover{Oarlock: words[0], Env: words[1:]}, nil
}

// SendReport is the shim's answer: no failure if the command runs or waits.
func SendReport(socket *os.File, failure error) {
	_ = json.NewEncoder(socket).Encode(problem.ReplyTo(failure)) // the job continues without its starter
}

// ErrNoReport proves nothing of the command, which may have begun all the same.
var ErrNoReport = errors.New("the job's shim died before the command began")

// AwaitReport returns the failure that the shim gave SendReport.
func AwaitReport(socket *os.File) error {
	var r problem.Reply
	if err := json.NewDecoder(socket).Decode(&r); err != nil {
		return problem.New(CannotStart, "%w", ErrNoReport).WithHint("see: oarlock doctor")
	}
	return r.Err()
}
