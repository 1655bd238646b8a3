// Package forge reads issues and keeps pull requests on a site that hosts the repository.
//
// It is also where strangers are kept out: no function returns text whose author is not trusted, only a count of what was withheld.
package forge

import (
	"context"
	"time"
)

// Forge is a site that hosts the repository. A pull request is named by its address. Any call may fail with a *TransientError.
type Forge interface {
	// Probe looks at many pull requests in one request. One that is gone, or that the user may not see all of, is not in the answer.
	Probe(ctx context.Context, urls []string) (map[string]Summary, error)
	// Read reads all of one pull request. For one that Probe leaves out it says why, with NotFound if it is gone.
	Read(ctx context.Context, url string) (*Detail, error)
	// FailedLog is the useful end of a check's log, of at most MaxLog bytes and not yet quoted. Without a log it is the check's own
	// summary, which may be empty.
	FailedLog(ctx context.Context, url string, check Check) (string, error)
	// Rerun starts those of the checks again that CanRerun. It fails with Busy while a job that goes with one of them is at work,
	// which is also so just after an earlier Rerun.
	Rerun(ctx context.Context, url string, checks ...Check) error
	// Reply answers on a thread, marked as oarlock's. It may have been posted even if it fails, so before trying again, look for the
	// key with Detail.Posted.
	Reply(ctx context.Context, url, thread, key, body string) error
	// Comment is Reply for the pull request itself.
	Comment(ctx context.Context, url, key, body string) error
	// Merge merges a pull request, or puts it in the site's merge queue, if its head is still that commit. It fails with HeadMoved or
	// Unmergeable, and succeeds for one that is already merged at that commit.
	Merge(ctx context.Context, url, head string) error

	// Issue reads an issue that the person hands over now, by its number or its address.
	Issue(ctx context.Context, ref string) (*Issue, error)
	// Labelled lists the open issues with a label, oldest first.
	Labelled(ctx context.Context, label string) ([]Listed, error)
	// LabelledIssue reads an issue that the label hands over. It fails with NotHandedOver unless someone who may write applied the
	// label last, and no stranger has changed the issue since.
	LabelledIssue(ctx context.Context, url, label string) (*Issue, error)
}

// State is where an issue or a pull request stands.
type State string

const (
	Open   State = "OPEN"
	Closed State = "CLOSED"
	Merged State = "MERGED"
)

// Mergeability says whether a pull request goes with its base.
type Mergeability string

const (
	// MergeUnknown lasts for a moment after the head or the base has moved.
	MergeUnknown Mergeability = "unknown"
	Mergeable    Mergeability = "mergeable"
	Conflicting  Mergeability = "conflicting"
	// Behind has no conflict, but the base takes only branches that are up to date.
	Behind Mergeability = "behind"
)

// Decision is what reviewers have decided.
type Decision string

const (
	// Undecided has no approval and needs none.
	Undecided        Decision = ""
	ReviewRequired   Decision = "review_required"
	Approved         Decision = "approved"
	ChangesRequested Decision = "changes_requested"
)

// Summary is a pull request without its text.
type Summary struct {
	URL   string
	State State
	Draft bool
	// Head is the tip of Branch, as of the merge if it is merged.
	Head, Branch string
	// BaseCommit is the tip of the branch Base.
	Base, BaseCommit string
	// MergeCommit is what the base got, by a squash too.
	MergeCommit  string
	Mergeability Mergeability
	// Decision counts only reviewers who may write.
	Decision Decision
	// Tally, from Probe, may count superseded runs too if the head has more than 100 checks.
	Tally Tally
	// Fingerprint changes when the pull request, its checks or its discussion do. Probe and Read give the same one.
	Fingerprint string
}

// Detail is all of a pull request. Each list is oldest first.
type Detail struct {
	Summary
	// Checks are the head's, each by its latest run.
	Checks []Check
	// Threads includes those that are resolved, and those that have no comment left to show.
	Threads []Thread
	// Reviews are the texts that came with reviews which still stand.
	Reviews  []Review
	Comments []Comment
	// Keys are those of the replies and comments that oarlock has posted, which are in none of the lists.
	Keys []string
	// Withheld counts the comments and reviews of strangers.
	Withheld int
}

// CheckState is how a check stands, or all of a commit's.
type CheckState string

const (
	// NoChecks is also how a commit looks before its first check has begun.
	NoChecks CheckState = "none"
	Pending  CheckState = "pending"
	// Passed includes skipped and neutral.
	Passed CheckState = "passed"
	Failed CheckState = "failed"
	// Cancelled has ended with no verdict on the code: it was stopped, could not start or waits for an approval.
	Cancelled CheckState = "cancelled"
)

// Tally counts a commit's checks.
type Tally struct{ Pending, Passed, Failed, Cancelled int }

// State sums the checks up. One failure outweighs any that are pending.
func (t Tally) State() CheckState {
	switch {
	case t.Failed > 0:
		return Failed
	case t.Pending > 0:
		return Pending
	case t.Cancelled > 0:
		return Cancelled
	case t.Passed > 0:
		return Passed
	}
	return NoChecks
}

// MaxLog is the most bytes that FailedLog returns.
const MaxLog = 12 << 10

// Check is one run of a check.
type Check struct {
	// ID is this run's. Name is the same for each run of the check, and no other check of the commit has it.
	ID, Name string
	State    CheckState
	URL      string
	CanRerun bool
}

// Thread is a discussion of some lines.
type Thread struct {
	ID   string
	Path string
	// Line is 0 for a whole file. In an outdated thread it is the line of the commit that was reviewed.
	Line               int
	Resolved, Outdated bool
	Comments           []Comment
}

// Comment is the text of a trusted author.
type Comment struct {
	ID, URL string
	Author  Author
	Body    string
	Time    time.Time
}

// Review is the text that came with a review.
type Review struct {
	Comment
	Decision Decision
}

// Author is an account on the forge.
type Author struct {
	Login string
	Bot   bool
}

// Issue is an issue that was handed over, with the comments of trusted authors.
type Issue struct {
	Number   int
	URL      string
	Title    string
	Body     string
	State    State
	Author   Author
	Comments []Comment
	// Withheld counts the comments of strangers.
	Withheld int
}

// Listed is an issue without its text.
type Listed struct {
	Number  int
	URL     string
	Created time.Time
	// Updated changes with its labels and its text, so one that was not handed over needs no second look until then.
	Updated time.Time
}
