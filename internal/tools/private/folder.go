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
	// dir is the folder's absolute path, without links.
	dir string
	// paths are those of the private files and folders, and infos identify them under any other name.
	// Both are needed, since a file that is saved anew keeps only its path.
	paths map[string]bool
	infos identities
	// namedPrivate returns the files that are private by their names or their folders. It serves to recognise a hard
	// link to one of them.
	namedPrivate func() identities
}

// Open opens dir and hides golds, the files and folders that hold gold answers. Of such a folder that holds all of
// dir, only the data files are hidden.
func Open(dir string, golds []string) (*Folder, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	f := &Folder{root: root, dir: realPath(dir), paths: map[string]bool{}, infos: identities{}}
	for ancestor := f.dir; ancestor != filepath.Dir(ancestor); ancestor = filepath.Dir(ancestor) {
		if run.Dir(ancestor).HoldsResults() {
			f.Close()
			return nil, fmt.Errorf("%s is in a run or an evaluation, whose episodes hold the golds", dir)
		}
	}
	// Only what lies below dir is compared with these, so a folder that holds dir hides nothing by itself.
	for _, gold := range slices.Concat(golds, DataFiles(golds)) {
		f.paths[realPath(gold)] = true
		f.infos.add(gold)
	}
	f.namedPrivate = sync.OnceValue(f.findNamedPrivate)
	return f, nil
}

// Close releases the folder.
func (f *Folder) Close() { _ = f.root.Close() }

// realPath returns an absolute path, without links if the file exists.
func realPath(name string) string {
	absolute, _ := filepath.Abs(name) // it fails only without a working folder
	if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
		return resolved
	}
	return absolute
}

// Hides reports whether a file is private, by the path to it or by where its links lead.
func (f *Folder) Hides(name string) bool {
	full := filepath.Join(f.dir, name)
	target := realPath(full)
	if f.hasPrivateComponent(full) || target != full && f.hasPrivateComponent(target) {
		return true
	}
	info, err := os.Stat(target)
	return err == nil && info.Mode().IsRegular() && mayHaveOtherNames(info) && f.namedPrivate().has(info)
}

// hasPrivateComponent checks an absolute path and each of its parents below the folder. Of a path outside the
// folder it checks only the last component.
func (f *Folder) hasPrivateComponent(full string) bool {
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

// findNamedPrivate skips hidden folders, where tools such as DVC keep hard links to ordinary documents.
func (f *Folder) findNamedPrivate() identities {
	found := identities{}
	_ = filepath.WalkDir(f.dir, func(full string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, full == f.dir:
		case entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.Type().IsRegular() && f.hasPrivateComponent(full):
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
	isHidden := func(entry fs.DirEntry) bool { return f.Hides(path.Join(name, entry.Name())) }
	return slices.DeleteFunc(entries, isHidden), err
}
