// Package run keeps the run directory. Data is written first, and state.json names only what is on disk.
package run

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2/maybe"

	"github.com/rltool/rltool/internal/usage"
)

// Format is the version of the directory's layout.
const Format = 1

// The entries of a run directory.
const (
	InfoFile    = "run.json"
	MetricsFile = "metrics.jsonl"
	ResultFile  = "result.json"
	LogFile     = "worker.log"
	EpisodesDir = "episodes"
	InitDir     = "init"
	SFTDir      = "sft"

	root = "runs"
)

// A Dir is a run's folder.
type Dir string

// NewName returns a free folder under runs/.
func NewName(label string) string {
	base := filepath.Join(root, time.Now().Format("20060102-150405-")+label)
	for name, n := base, 2; ; name, n = fmt.Sprintf("%s-%d", base, n), n+1 {
		if _, err := os.Lstat(name); err != nil {
			return name
		}
	}
}

// CheckFree refuses a path that holds anything.
func CheckFree(path string) error {
	entries, err := os.ReadDir(path)
	if len(entries) > 0 {
		return usage.Errorf("--out %s is not empty, and nothing is overwritten; name a new folder", path)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return usage.Errorf("--out must name a new or empty folder: %w", err)
	}
	return nil
}

// Create makes a folder for results.
func Create(path string) (Dir, error) {
	if err := CheckFree(path); err != nil {
		return "", err
	}
	if err := os.MkdirAll(path, 0o755); err != nil {
		return "", usage.Errorf("--out must name a folder that can be written: %w", err)
	}
	return Dir(path), nil
}

// Find opens a run by its path, or by its name under runs/.
func Find(name string) (Dir, error) {
	for _, dir := range []Dir{Dir(name), Dir(filepath.Join(root, name))} {
		var info struct{ Format int }
		switch err := dir.ReadJSON(InfoFile, &info); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return "", usage.Errorf("%s is not a run: %w", dir, err)
		case info.Format > Format:
			return "", usage.Errorf("%s has format %d, and this rltool reads up to %d; upgrade rltool", dir, info.Format, Format)
		default:
			return dir, nil
		}
	}
	var names []string
	for _, dir := range all() {
		names = append(names, dir.Name())
	}
	if names == nil {
		return "", usage.Errorf("no run at %q, and none under %s/; make one with: rltool train", name, root)
	}
	return "", usage.Unknown("run", name, names...)
}

// Newest returns the run under runs/ that finished a step most lately.
func Newest() (newest Dir, found bool) {
	var latest time.Time
	for _, dir := range all() {
		if info, err := os.Stat(dir.Path(MetricsFile)); err == nil && !info.ModTime().Before(latest) {
			newest, latest, found = dir, info.ModTime(), true
		}
	}
	return newest, found
}

func all() (dirs []Dir) {
	paths, _ := filepath.Glob(filepath.Join(root, "*", InfoFile)) // the pattern is valid
	for _, path := range paths {
		dirs = append(dirs, Dir(filepath.Dir(path)))
	}
	return dirs
}

// Name is the folder's own name.
func (d Dir) Name() string { return filepath.Base(string(d)) }

// Path returns the path of an entry.
func (d Dir) Path(names ...string) string { return filepath.Join(string(d), filepath.Join(names...)) }

// ReadJSON decodes an entry.
func (d Dir) ReadJSON(name string, value any) error {
	content, err := os.ReadFile(d.Path(name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(content, value); err != nil {
		return fmt.Errorf("%s: %w", d.Path(name), err)
	}
	return nil
}

// WriteJSON replaces an entry, whole or not at all.
func (d Dir) WriteJSON(name string, value any) error {
	content, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return maybe.WriteFile(d.Path(name), append(content, '\n'), 0o644)
}

// WriteLines replaces a JSONL file, whole or not at all.
func WriteLines[T any](path string, rows []T) error {
	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	encoder.SetEscapeHTML(false)
	for _, row := range rows {
		if err := encoder.Encode(row); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return maybe.WriteFile(path, content.Bytes(), 0o644)
}

// AppendLine adds a row to a JSONL file.
func AppendLine(path string, row any) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(row), file.Sync(), file.Close())
}

// ReadLines decodes a JSONL file. A last line without its end is still being written, and is passed over.
func ReadLines[T any](path string) ([]T, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var rows []T
	for line := range bytes.Lines(content[:bytes.LastIndexByte(content, '\n')+1]) {
		var row T
		if err := json.Unmarshal(line, &row); err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, len(rows)+1, err)
		}
		rows = append(rows, row)
	}
	return rows, nil
}
