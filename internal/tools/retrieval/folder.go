package retrieval

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/tools/document"
	"github.com/rltool/rltool/internal/tools/private"
)

// documentsIn lists the documents below dir, by their paths from it with slashes, and counts the other files.
func documentsIn(dir string, skip func(path string, reason error)) (paths []string, others int, err error) {
	info, err := os.Stat(dir)
	if err != nil {
		return nil, 0, usage.Errorf("%w; name a folder of documents", err)
	}
	if !info.IsDir() {
		return nil, 0, usage.Errorf("%s is a file; name the folder that holds it", dir)
	}
	// The separator makes the walk enter a dir that is a link.
	err = filepath.WalkDir(dir+string(filepath.Separator), func(full string, entry fs.DirEntry, err error) error {
		relative, _ := filepath.Rel(dir, full) // it lies below dir
		path := filepath.ToSlash(relative)
		switch {
		case path == ".":
			return err
		case err != nil:
			skip(path, err)
		case isHiddenOrLock(entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case isHiddenOrLock(entry.Name()), entry.IsDir():
		case document.Is(path) && private.HoldsKeys(full):
			skip(path, errors.New("by its name it holds keys"))
		case document.Is(path):
			paths = append(paths, path)
		case isFolder(full):
			skip(path, errors.New("a link to a folder is not followed"))
		default:
			others++
		}
		return nil
	})
	if err == nil && len(paths) == 0 {
		err = usage.Errorf("%s holds no .md, .txt, .html, .docx or .pdf file", dir)
	}
	return paths, others, err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// isHiddenOrLock recognises hidden files, and the lock file that Word keeps beside an open document.
func isHiddenOrLock(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$")
}
