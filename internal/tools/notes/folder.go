package notes

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/tools/document"
	"github.com/rltool/rltool/internal/tools/private"
)

// A folder has a Markdown file for each note. The empty one stores nothing.
type folder string

// read returns the notes by title. It leaves out links, which could lead anywhere.
func (f folder) read(mayBeAbsent bool) (map[string]string, error) {
	notes := map[string]string{}
	entries, err := os.ReadDir(string(f))
	if mayBeAbsent && errors.Is(err, fs.ErrNotExist) {
		return notes, nil
	}
	if err != nil {
		return notes, err
	}
	for _, entry := range entries {
		title, isMarkdown := strings.CutSuffix(entry.Name(), ".md")
		if !isMarkdown || !entry.Type().IsRegular() || strings.HasPrefix(title, ".") {
			continue
		}
		if notes[title], err = document.Text(os.DirFS(string(f)), entry.Name()); err != nil {
			return notes, err
		}
	}
	return notes, nil
}

// dropPrivate removes the notes whose files no tool may show.
func (f folder) dropPrivate(notes map[string]string, golds []string) error {
	files, err := private.Open(string(f), golds)
	if err != nil {
		return err
	}
	defer files.Close()
	maps.DeleteFunc(notes, func(title, _ string) bool { return files.Hides(title + ".md") })
	return nil
}

func (f folder) path(title string) string { return filepath.Join(string(f), title+".md") }

func (f folder) write(title, text string) error {
	if f == "" {
		return nil
	}
	if err := os.MkdirAll(string(f), 0o755); err != nil {
		return err
	}
	return run.WriteFile(f.path(title), []byte(text))
}

func (f folder) remove(title string) error {
	if f == "" {
		return nil
	}
	return os.Remove(f.path(title))
}
