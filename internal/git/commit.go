package git

import (
	"context"
	"slices"
	"strings"
)

// Identity is who a commit is from. The zero value leaves that to git's settings.
type Identity struct {
	Name  string `json:"name"`
	Email string `json:"email"`
}

// Commit is a commit that has been read, or one to write.
type Commit struct {
	ID                     string
	Tree                   string // to write, any name for one
	Parents                []string
	Author, Committer      Identity
	AuthorDate, CommitDate string // as seconds and a zone; "" for now
	Message                string
}

// Log lists the commits that head has and none of the others do, parents first. It leaves out their committers.
func (c Checkout) Log(ctx context.Context, head string, others ...string) ([]Commit, error) {
	const fields = 7
	args := []string{
		"log", "-z", "--reverse", "--topo-order", "--no-show-signature", "--encoding=UTF-8", "--date=raw",
		"--format=%H%x00%T%x00%P%x00%an%x00%ae%x00%ad%x00%B", head, "--not",
	}
	entries, err := c.List(ctx, slices.Concat(args, others, []string{"--"})...)
	var commits []Commit
	for f := range slices.Chunk(entries, fields) {
		commits = append(commits, Commit{ID: f[0], Tree: f[1], Parents: strings.Fields(f[2]), Author: Identity{f[3], f[4]}, AuthorDate: f[5], Message: f[6]})
	}
	return commits, err
}

// Messages joins those of several commits, for one that stands for them all.
func Messages(commits []Commit) string {
	var messages []string
	for _, c := range commits {
		messages = append(messages, strings.TrimSpace(c.Message))
	}
	return strings.Join(messages, "\n\n")
}

// Write makes an unsigned commit, under no ref.
func (c Checkout) Write(ctx context.Context, commit Commit) (string, error) {
	return commit.write(c.Command(ctx, commit.args()...))
}

// WriteSigned is Write with the person's key, whose signer may ask for a passphrase.
func (c Checkout) WriteSigned(ctx context.Context, commit Commit) (string, error) {
	return commit.write(c.UserCommand(ctx, append(commit.args(), "--gpg-sign")...))
}

// WriteOwn makes a commit that only keeps or joins files, in oarlock's name, so that it needs none from the person's settings.
func (c Checkout) WriteOwn(ctx context.Context, tree, message string, parents ...string) (string, error) {
	oarlock := Identity{"oarlock", "oarlock@localhost"}
	return c.Write(ctx, Commit{Tree: tree, Parents: parents, Message: message, Author: oarlock, Committer: oarlock})
}

func (c Commit) args() []string {
	args := []string{"-c", "i18n.commitEncoding=UTF-8", "commit-tree", c.Tree}
	for _, parent := range c.Parents {
		args = append(args, "-p", parent)
	}
	return args
}

func (c Commit) write(cmd *Cmd) (string, error) {
	cmd.Stdin = strings.NewReader(strings.TrimSuffix(strings.ReplaceAll(c.Message, "\x00", ""), "\n") + "\n")
	for role, who := range map[string]Identity{"AUTHOR": c.Author, "COMMITTER": c.Committer} {
		if who != (Identity{}) {
			cmd.Env = append(cmd.Env, "GIT_"+role+"_NAME="+who.Name, "GIT_"+role+"_EMAIL="+who.Email)
		}
	}
	for role, date := range map[string]string{"AUTHOR": c.AuthorDate, "COMMITTER": c.CommitDate} {
		if date != "" {
			cmd.Env = append(cmd.Env, "GIT_"+role+"_DATE=@"+date)
		}
	}
	return cmd.Text()
}
