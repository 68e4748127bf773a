// Package workspace gives the programs of one episode a folder of their own, the problem's row and the group's seed.
package workspace

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rltool/rltool/dataset/problem"
	"github.com/rltool/rltool/rollout"
)

// A Workspace is what a user's program knows of its episode. It is to be closed after use.
type Workspace struct {
	// ID is different in every episode.
	ID string
	// Seed is the same in all episodes of a group.
	Seed uint64
	// Row never holds the gold, because a program may pass anything that it knows on to the model.
	Row problem.Columns

	// root holds the folder for the program's state, and beside it the files that rltool exchanges with the program.
	root string
}

// New returns the workspace of the episode that ctx belongs to. Outside an episode, its row is empty.
func New(ctx context.Context) (*Workspace, error) {
	root, err := os.MkdirTemp("", "rltool-episode-")
	if err != nil {
		return nil, fmt.Errorf("making the episode's folder: %w", err)
	}
	p, seed := rollout.Origin(ctx)
	w := &Workspace{ID: rand.Text(), Seed: seed, Row: p.ColumnsWithoutGold(), root: root}
	row, rowErr := json.Marshal(w.Row)
	if err := errors.Join(rowErr, os.WriteFile(w.File("row.json"), row, 0o600), os.Mkdir(w.Dir(), 0o700)); err != nil {
		w.Close()
		return nil, fmt.Errorf("filling the episode's folder: %w", err)
	}
	return w, nil
}

// Dir returns the folder in which programs keep the episode's state. It is empty at first.
func (w *Workspace) Dir() string { return filepath.Join(w.root, "state") }

// File returns the path of a file that lasts as long as the workspace, outside [Workspace.Dir].
func (w *Workspace) File(name string) string { return filepath.Join(w.root, name) }

// Environ returns the variables that tell a child process of the workspace.
func (w *Workspace) Environ() []string {
	return []string{
		"RLTOOL_EPISODE_DIR=" + w.Dir(),
		"RLTOOL_ROW_FILE=" + w.File("row.json"),
		fmt.Sprint("RLTOOL_SEED=", w.Seed),
	}
}

// Close removes the folder. The programs that use it must have ended.
func (w *Workspace) Close() { _ = os.RemoveAll(w.root) } // what cannot be removed is in the temporary folder
