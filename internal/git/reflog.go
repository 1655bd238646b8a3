package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Move is one entry in the reflog of HEAD.
type Move struct{ To, Message string }

// Moves lists how the work tree's HEAD has moved, oldest first. Git may have expired any of it.
func (c Checkout) Moves(ctx context.Context) (moves []Move) {
	if c.HasReftable() {
		listed, _ := c.Run(ctx, "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--") // fails on an unborn branch
		for line := range strings.Lines(listed) {
			to, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			moves = append(moves, Move{to, message})
		}
		slices.Reverse(moves)
		return moves
	}
	for line := range strings.Lines(c.state("logs/HEAD")) {
		who, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		// Renaming the branch is logged as a move to no commit and back.
		if f := strings.Fields(who); len(f) > 1 && strings.Trim(f[1], "0") != "" {
			moves = append(moves, Move{f[1], message})
		}
	}
	return moves
}

// ForgetMoves empties the reflog of HEAD. One that exists is written to, whatever core.logAllRefUpdates says.
func (c Checkout) ForgetMoves(ctx context.Context) error {
	if c.HasReftable() {
		_, err := c.Run(ctx, "reflog", "expire", "--expire=all", "HEAD")
		return err
	}
	file := filepath.Join(c.GitDir, "logs", "HEAD")
	return errors.Join(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, nil, 0o666))
}
