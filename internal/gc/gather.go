package gc

import (
	"slices"

	"oarlock/internal/follow"
	"oarlock/internal/job"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// facts is the store as a collection found it. Whatever decides a removal is read again under a lock.
type facts struct {
	alone     []*job.Job            // the jobs that belong to no run on record
	ofRun     map[string][]*job.Job // the others, by their run, or by the job whose landing they verified
	runs      []run.Run
	byUUID    map[string]*job.Job
	owned     map[string][]store.Resource // by owner
	resources []store.Resource
	surveys   map[string]*survey // by repository
	keeps     map[string]bool
	followers map[string]string // the names of the jobs that still need some work, by its uuid
	estimate  text.Size         // what a dry run would have freed so far
}

func (c *collector) gather() error {
	return c.store.Read(func(tx *store.Tx) error {
		jobs, err := c.jobs.AllStored(tx)
		if err != nil {
			return err
		}
		if c.runs, err = run.AllStored(tx); err != nil {
			return err
		}
		c.ofRun, c.keeps = map[string][]*job.Job{}, map[string]bool{}
		c.byUUID, c.owned, c.surveys = map[string]*job.Job{}, map[string][]store.Resource{}, map[string]*survey{}
		for _, r := range c.runs {
			c.ofRun[r.UUID] = nil
		}
		for _, j := range jobs {
			c.byUUID[j.UUID] = j
			if j.Spec.Owner.Run == "" {
				c.ofRun[j.UUID] = nil // its landing may have run jobs
			}
		}
		for _, j := range jobs {
			if others, ok := c.ofRun[j.Spec.Owner.Run]; ok {
				c.ofRun[j.Spec.Owner.Run] = append(others, j)
			} else {
				c.alone = append(c.alone, j)
			}
		}
		if c.resources, err = tx.AllResources(); err != nil {
			return err
		}
		for _, r := range c.resources {
			c.owned[r.Owner] = append(c.owned[r.Owner], r)
		}
		followed, err := follow.List(tx, nil)
		if err != nil {
			return err
		}
		c.followers = map[string]string{}
		for _, f := range followed {
			if f.NeedsWork() {
				c.followers[f.Work.UUID] = f.JobName
			}
		}
		keeps, err := store.Column[string](tx, "SELECT uuid FROM keeps")
		for _, uuid := range keeps {
			c.keeps[uuid] = true
		}
		return err
	})
}

// items lists all that gc can identify.
func (c *collector) items() ([]Item, error) {
	items := c.workItems()
	for i := range items {
		item := &items[i]
		if c.policy.Auto && !item.Spare && item.Keep == "" && c.policy.Due(*item, c.free()) != "" {
			item.Spare = c.hasLanded(*item)
		}
	}
	agents, err := c.agentItems()
	return slices.Concat(items, agents, c.backupItems()), err
}

func (c *collector) workItems() (items []Item) {
	for _, j := range c.alone {
		items = append(items, c.jobItem(j))
	}
	for i := range c.runs {
		items = append(items, c.runItem(&c.runs[i]))
	}
	return items
}

func (c *collector) jobItem(j *job.Job) Item {
	item := Item{Type: Job, UUID: j.UUID, Name: j.Name, Repo: j.Repo, Time: j.EndTime.Time, Spare: j.Status == job.Succeeded}
	switch {
	case !j.Status.Ended() || c.hasLiveJobs(j.UUID):
		item.Keep = Alive
	case c.followers[j.UUID] != "":
		item.Keep = Followed
	case c.keeps[j.UUID]:
		item.Keep = Kept
	case j.Interrupted && j.Status != job.Succeeded:
		item.Keep = Interrupted
	}
	return item
}

func (c *collector) runItem(r *run.Run) Item {
	item := Item{Type: Run, UUID: r.UUID, Name: r.Name, Repo: r.Site.Checkout.Repo, Time: r.EndTime.Time, Spare: r.Status == board.Succeeded}
	switch {
	case r.EndTime.IsZero():
		item.Keep = Alive
		if now, err := run.Peek(c.store, r.UUID); err == nil && now.Status == board.Interrupted {
			item.Keep = Interrupted
		}
	case c.hasLiveJobs(r.UUID):
		item.Keep = Alive
	case c.followers[r.UUID] != "":
		item.Keep = Followed
	case c.keeps[r.UUID]:
		item.Keep = Kept
	case r.Reason == store.Text(problem.DiskPressure):
		item.Keep = Interrupted // gc is run to let it continue
	}
	return item
}

func (c *collector) hasLiveJobs(owner string) bool {
	return slices.ContainsFunc(c.ofRun[owner], func(j *job.Job) bool { return !j.Status.Ended() })
}
