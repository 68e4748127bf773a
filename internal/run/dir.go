// Package run keeps the run directory. Data is written first, and state.json names only what is on disk.
package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/google/renameio/v2/maybe"

	"github.com/rltool/rltool/internal/base/usage"
)

// Format is the version of the directory's layout.
const Format = 1

// The entries of a run directory.
const (
	InfoFile    = "run.json"
	MetricsFile = "metrics.jsonl"
	ResultFile  = "result.json"
	LogFile     = "worker.log"
	SeenFile    = "seen.jsonl"
	// EvalFile is what an evaluation's folder has in InfoFile's place.
	EvalFile    = "eval.json"
	EpisodesDir = "episodes"
	InitDir     = "init"
	SFTDir      = "sft"

	// Root is the folder of the runs that --out does not name.
	Root = "runs"
)

// A Dir is a run's folder.
type Dir string

// NewName returns a free folder under parent.
func NewName(parent, label string) string {
	return freeName(filepath.Join(parent, time.Now().Format("20060102-150405-")+label))
}

// freeName returns the first of base, base-2, base-3 and so on that does not exist.
func freeName(base string) string {
	name := base
	for n := 2; ; n++ {
		if _, err := os.Lstat(name); err != nil {
			return name
		}
		name = fmt.Sprintf("%s-%d", base, n)
	}
}

var leftover = regexp.MustCompile(`^\.(lock|(run|eval|sweep)\.json\d+)$`)

// CheckFree refuses a path that holds anything.
func CheckFree(path string) error {
	entries, err := os.ReadDir(path)
	if _, err := os.Stat(filepath.Join(path, InfoFile)); err == nil && path != "" {
		return usage.Errorf("--out %s is not empty, and nothing is overwritten; name a new folder, "+
			"or continue that run with: rltool train --resume %[1]s", path)
	}
	// A process that is killed as it starts leaves only its lock, and perhaps the beginning of its first file.
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !leftover.MatchString(e.Name()) }) {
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

// AbsentFolders returns those that creating the path would make, the deepest first.
func AbsentFolders(path string) []string {
	if _, err := os.Lstat(path); err == nil || path == filepath.Dir(path) {
		return nil
	}
	return append([]string{path}, AbsentFolders(filepath.Dir(path))...)
}

// RemoveIfEmpty removes folders in order, but none that holds anything.
func RemoveIfEmpty(folders []string) {
	for _, folder := range folders {
		_ = os.Remove(folder)
	}
}

// Abandon removes what a run wrote before its first step, and nothing else.
func (d Dir) Abandon() (err error) {
	for _, name := range []string{StateFile, SeenFile, LogFile, InitDir, "tensorboard", "wandb", InfoFile, lockFile} {
		err = errors.Join(err, os.RemoveAll(d.Path(name)))
	}
	return err
}

// HoldsResults reports whether the folder is a run's or an evaluation's. A user's own eval.json does not make it one.
func (d Dir) HoldsResults() bool { return d.describedBy(InfoFile) || d.describedBy(EvalFile) }

func (d Dir) describedBy(name string) bool {
	if info, err := os.Stat(d.Path(name)); err != nil || !info.Mode().IsRegular() { // opening a pipe would hang
		return false
	}
	var description struct {
		Format  int
		Options json.RawMessage
	}
	return d.ReadJSON(name, &description) == nil && description.Format > 0 && description.Options != nil
}

// Has reports whether an entry exists.
func (d Dir) Has(name string) bool {
	_, err := os.Stat(d.Path(name))
	return err == nil
}

// LinkOut returns an entry that is a link to somewhere outside the folder, or "".
// What is written to the folder would follow it.
func (d Dir) LinkOut() (entry string) {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return ""
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(name string, found fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case name == "wandb" && found.IsDir(): // W&B links to its own log
			return fs.SkipDir
		case found.Type()&fs.ModeSymlink != 0:
			if _, err := root.Stat(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
				entry = d.Path(name)
				return fs.SkipAll
			}
		}
		return nil
	})
	return entry
}

// Owner returns the run that a folder is, or is a checkpoint or an adapter of.
func Owner(folder string) (Dir, bool) {
	path, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return "", false
	}
	// The deepest is earlier/STEP/adapter.
	for range 4 {
		if Dir(path).describedBy(InfoFile) && filepath.Base(filepath.Dir(path)) != earlierDir {
			return Dir(path), true
		}
		path = filepath.Join(path, "..")
	}
	return "", false
}

// lookUp tries a name as a run's path, and then under runs/.
func lookUp(name string) (dir Dir, found bool, err error) {
	for _, dir := range []Dir{Dir(name), Dir(filepath.Join(Root, name))} {
		var info struct{ Format int }
		switch err := dir.ReadJSON(InfoFile, &info); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return "", true, usage.Errorf("%s is not a run: %w", dir, err)
		default:
			return dir, true, dir.CheckFormat(info.Format)
		}
	}
	return "", false, nil
}

func unknownRun(name string) error {
	var names []string
	for _, dir := range all() {
		names = append(names, dir.Name())
	}
	if names == nil {
		return usage.Errorf("no run at %q, and none under %s/; make one with: rltool train", name, Root)
	}
	return usage.Unknown("run", name, names...)
}

// CheckFormat refuses a folder that a later release wrote.
func (d Dir) CheckFormat(format int) error {
	if format > Format {
		return usage.Errorf("%s has format %d, and this rltool reads up to %d; upgrade rltool", d, format, Format)
	}
	return nil
}

// Newest returns the run under runs/ that finished a step most lately.
// It tells the user of a later one that it passes over.
func Newest(notice func(string)) (newest Dir, found bool) {
	if recent := Recent(MetricsFile); recent != nil {
		newest, found = recent[0], true
	}
	if latest := Recent(StateFile); latest != nil && !latest[0].Has(MetricsFile) {
		notice(fmt.Sprintf("The newest run, %s, is unfinished and has taken no step, so it is passed over. "+
			"If it has stopped, continue it with: rltool train --resume %[1]s", latest[0]))
	}
	return newest, found
}

// Recent returns the runs under runs/ that have an entry, by when it was last written, the latest first.
func Recent(entry string) []Dir { return latestFirst(all(), entry) }

func latestFirst(among []Dir, entry string) (dirs []Dir) {
	written := map[Dir]time.Time{}
	for _, dir := range slices.Backward(among) {
		if info, err := os.Stat(dir.Path(entry)); err == nil {
			dirs = append(dirs, dir)
			written[dir] = info.ModTime()
		}
	}
	slices.SortStableFunc(dirs, func(a, b Dir) int { return written[b].Compare(written[a]) })
	return dirs
}

func all() (dirs []Dir) {
	paths, _ := filepath.Glob(filepath.Join(Root, "*", InfoFile)) // the pattern is valid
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
	return WriteFile(d.Path(name), append(content, '\n'))
}

// WriteFile replaces a file, whole or not at all, and makes it durable.
func WriteFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := maybe.WriteFile(path, content, 0o644); err != nil {
		return err
	}
	syncDir(filepath.Dir(path))
	return nil
}

// syncDir makes a folder's names durable. Windows and some network file systems cannot, and need not.
func syncDir(path string) {
	if dir, err := os.Open(path); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
}
