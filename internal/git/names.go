package git

// BranchPrefix starts the name of every branch that oarlock makes.
const BranchPrefix = "oarlock/"

// OwnRefs starts every ref of oarlock's that is no branch.
const OwnRefs = "refs/oarlock/"

// BranchRef is a branch's full name.
func BranchRef(branch string) string { return "refs/heads/" + branch }

// RefsOf starts every ref that keeps the commits of the job or run with that uuid.
func RefsOf(owner string) string { return OwnRefs + owner + "/" }

// LeftRef keeps a commit that a job or a run has made, and that is no part of its change.
func LeftRef(owner, commit string) string { return RefsOf(owner) + "left/" + commit }

// UnfinishedRef keeps the files of a worktree that could not be sealed, and all that an operation in it holds.
func UnfinishedRef(owner, worktree string) string { return RefsOf(owner) + "unfinished/" + worktree }

// CollectedRef keeps what gc has found in a worktree.
func CollectedRef(owner, worktree string) string { return RefsOf(owner) + "collected/" + worktree }
