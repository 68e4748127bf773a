package private

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rltool/rltool/internal/run"
)

// A Folder is a file system in which private files do not exist, and which no link leads out of.
// It is safe for concurrent use, and is to be closed after it.
type Folder struct {
	root *os.Root
	// dir is the folder's whole path, without links.
	dir string
	// paths are those of the private files and folders, and infos know them under any other name.
	// Both are needed, since a file that is saved anew keeps only its path.
	paths map[string]bool
	infos identities
	// others are the files that are private by their names or their folders. Only a hard link needs them.
	others func() identities
}

// Open takes the files and folders that hold golds. Of one that holds all of dir, only the data files are private.
func Open(dir string, golds []string) (*Folder, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	f := &Folder{root: root, dir: realPath(dir), paths: map[string]bool{}, infos: identities{}}
	for above := f.dir; above != filepath.Dir(above); above = filepath.Dir(above) {
		if run.Dir(above).HoldsResults() {
			f.Close()
			return nil, fmt.Errorf("%s is in a run or an evaluation, whose episodes hold the golds", dir)
		}
	}
	// Only what lies below dir is compared with these, so a folder that holds dir hides nothing by itself.
	for _, gold := range slices.Concat(golds, DataFiles(golds)) {
		f.paths[realPath(gold)] = true
		f.infos.add(gold)
	}
	f.others = sync.OnceValue(f.findOthers)
	return f, nil
}

// Close releases the folder.
func (f *Folder) Close() { _ = f.root.Close() }

// realPath returns a whole path, without links if the file exists.
func realPath(name string) string {
	whole, _ := filepath.Abs(name) // it fails only without a working folder
	if resolved, err := filepath.EvalSymlinks(whole); err == nil {
		return resolved
	}
	return whole
}

// Hides reports whether a file is private, by the path to it or by where its links lead.
func (f *Folder) Hides(name string) bool {
	full := filepath.Join(f.dir, name)
	target := realPath(full)
	if f.passesPrivate(full) || target != full && f.passesPrivate(target) {
		return true
	}
	info, err := os.Stat(target)
	return err == nil && info.Mode().IsRegular() && mayHaveOtherNames(info) && f.others().has(info)
}

// passesPrivate looks at each step of a whole path below the folder. Of a path elsewhere it looks at the last.
func (f *Folder) passesPrivate(full string) bool {
	for step := full; step != f.dir; step = filepath.Dir(step) {
		if f.isPrivate(step) {
			return true
		}
		if !strings.HasPrefix(step, f.dir) {
			break
		}
	}
	return false
}

func (f *Folder) isPrivate(full string) bool {
	if IsName(filepath.Base(full)) || f.paths[full] {
		return true
	}
	info, err := os.Stat(full)
	return err == nil && (f.infos.has(info) || info.IsDir() && run.Dir(full).HoldsResults())
}

// findOthers passes over hidden folders, where tools such as DVC keep hard links to ordinary documents.
func (f *Folder) findOthers() identities {
	found := identities{}
	_ = filepath.WalkDir(f.dir, func(full string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, full == f.dir:
		case entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.Type().IsRegular() && f.passesPrivate(full):
			found.add(full)
		}
		return nil
	})
	return found
}

func (f *Folder) check(operation, name string) error {
	if fs.ValidPath(name) && f.Hides(name) {
		return &fs.PathError{Op: operation, Path: name, Err: fs.ErrNotExist}
	}
	return nil
}

// Open implements [fs.FS].
func (f *Folder) Open(name string) (fs.File, error) {
	if err := f.check("open", name); err != nil {
		return nil, err
	}
	return f.root.FS().Open(name)
}

// Stat implements [fs.StatFS].
func (f *Folder) Stat(name string) (fs.FileInfo, error) {
	if err := f.check("stat", name); err != nil {
		return nil, err
	}
	return fs.Stat(f.root.FS(), name)
}

// ReadDir implements [fs.ReadDirFS].
func (f *Folder) ReadDir(name string) ([]fs.DirEntry, error) {
	if err := f.check("open", name); err != nil {
		return nil, err
	}
	entries, err := fs.ReadDir(f.root.FS(), name)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return f.Hides(path.Join(name, entry.Name())) }), err
}
