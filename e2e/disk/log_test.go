//go:build e2e && linux

package disk

import (
	"testing"

	"oarlock/internal/testkit"
)

func TestAJobOutlastsADiskThatIsFullForAMoment(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	d := newSmallDisk(t)
	d.OK("start", "--name", "work", "--", "until [ -e go ]; do sleep 0.05; done; "+d.fill()+
		"; echo dropped; until [ -e $OARLOCK_HOME/jobs/*/output.log.gap ]; do sleep 0.05; done; rm "+d.ballast+"; echo kept")
	d.Write("go", "")
	record := d.expect(0, "wait", "work")
	testkit.Equal(t, "log", d.Read(record.Get("logPath").Str), "kept\n")
	testkit.Contains(t, record.Get("warnings").Raw, "could not be written")
}
