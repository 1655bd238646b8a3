package gc

import (
	"time"

	"oarlock/internal/rescue"
	"oarlock/internal/text"
)

// collectCopies removes old rescue copies. For space it takes newer ones too, last, and only if git has their content.
func (c *collector) collectCopies() error {
	old := rescue.CollectOptions{Before: c.policy.Before, OnlySpare: c.policy.Auto, LeaveWork: true}
	if err := c.takeCopies(old, Old); err != nil || c.free() >= c.policy.MinFree {
		return err
	}
	return c.takeCopies(rescue.CollectOptions{Since: c.policy.Before, Before: time.Now(), OnlySpare: true, LeaveWork: true}, ForSpace)
}

func (c *collector) takeCopies(opts rescue.CollectOptions, why Reason) error {
	opts.DryRun = c.dry
	done, err := rescue.Collect(c.ctx, c.store, opts)
	if err != nil {
		return err
	}
	if done.Copies > 0 {
		c.report.Removed = append(c.report.Removed, Removal{Name: text.Count(done.Copies, "file version"), Type: Rescue, Bytes: done.Bytes, Reason: why})
	}
	if c.dry {
		c.estimate += text.Size(done.Bytes)
	}
	if done.Kept > 0 && why == Old {
		c.report.Kept = append(c.report.Kept, Item{Type: Rescue, Name: text.Count(done.Kept, "file version")}.left(NotAutomatic, "git does not have their content"))
	}
	return nil
}
