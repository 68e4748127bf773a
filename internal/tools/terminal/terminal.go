// Package terminal lets a model list, read and search the files of one folder. It starts no program, and writes
// nothing.
package terminal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/tools/document"
	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/internal/tools/private"
	"github.com/rltool/rltool/rollout"
)

// Toolmaker opens "terminal:DIR".
var Toolmaker = kit.Maker{Argument: "DIR", Open: open}

const description = "Lists a folder, reads a file, or searches the files for a text."

const parameters = `{"type": "object", "properties": {
	"action": {"type": "string", "enum": ["list", "read", "search"]},
	"path": {"type": "string", "description": "A file or folder; leave it out for the top folder"},
	"text": {"type": "string", "description": "What to search for"},
	"page": {"type": "integer"}}, "required": ["action"]}`

const maxMatches = 200

type call struct {
	Action, Path, Text string
	Page               int
}

// A folder is a [private.Folder], which lacks the files with golds or keys.
type folder struct{ fs.FS }

func open(_ context.Context, dir string, setting kit.Setting) (kit.Kit, error) {
	root, err := private.Open(dir, setting.Private)
	if err != nil {
		return kit.Kit{}, usage.Errorf("%w; name the folder that the model may read, as in terminal:DIR", err)
	}
	tool := kit.NewTool("terminal", description, parameters, folder{root}.run)
	return kit.Kit{Tools: []rollout.Tool{tool}, Close: root.Close}, nil
}

func (f folder) run(ctx context.Context, c call) (result string, err error) {
	name := path.Clean(strings.TrimLeft(c.Path, "/")) // to the model, the folder is all there is
	switch {
	case !fs.ValidPath(name):
		return "", errors.New("the path leads out of the folder")
	case c.Action == "read":
		result, err = document.Text(f.FS, name)
	case c.Action == "list":
		result, err = f.list(name)
	default:
		result, err = f.search(ctx, name, c.Text)
	}
	if err != nil {
		return "", err
	}
	return document.Page(result, c.Page)
}

func (f folder) list(name string) (string, error) {
	if info, err := fs.Stat(f.FS, name); err != nil || !info.IsDir() { // opening a pipe would hang
		return name, err
	}
	entries, err := fs.ReadDir(f.FS, name)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = path.Join(name, entry.Name())
		if entry.IsDir() {
			names[i] += "/"
		}
	}
	return cmp.Or(strings.Join(names, "\n"), "The folder is empty."), err
}

// search returns the lines below top that hold the text, and names the files that it cannot read.
func (f folder) search(ctx context.Context, top, text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("give the text to search for")
	}
	var matches, unread []string
	err := fs.WalkDir(f.FS, top, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == top && err != nil:
			return err
		case len(matches) > maxMatches:
			return fs.SkipAll
		case !entry.IsDir():
			content, err := document.Text(f.FS, name)
			if err != nil {
				unread = append(unread, name)
			}
			matches = append(matches, document.Matches(name, content, text, maxMatches+1)...)
		}
		return context.Cause(ctx)
	})
	if len(matches) > maxMatches {
		matches = append(matches[:maxMatches], fmt.Sprintf("[over %d lines match]", maxMatches))
	}
	result := cmp.Or(strings.Join(matches, "\n"), "Nothing was found.")
	if unread != nil {
		result += fmt.Sprintf("\n[not searched, since they cannot be read as text: %.200s]", strings.Join(unread, ", "))
	}
	return result, err
}
