// Package notes gives a model Markdown files to write to and read back.
package notes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/tools/document"
	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/rollout"
)

// Toolmaker opens "notes" or "notes:DIR".
var Toolmaker = kit.Maker{Argument: "[DIR]", Open: open}

const parameters = `{"type": "object", "properties": {
	"action": {"type": "string", "enum": ["write", "append", "read", "list", "search", "delete"]},
	"title": {"type": "string"},
	"text": {"type": "string", "description": "What to write, or to search for"},
	"page": {"type": "integer"}}, "required": ["action"]}`

const (
	mostNoteBytes = 1 << 20
	mostMatches   = 20
)

type call struct {
	Action, Title, Text string
	Page                int
}

// A notebook is one episode's notes, by title. It is written through to its folder, if it has one.
type notebook struct {
	mu     sync.Mutex
	notes  map[string]string
	folder folder
}

type notebookKey struct{}

func open(_ context.Context, dir string, setting kit.Setting) (kit.Kit, error) {
	var kept folder
	if setting.Keeps {
		dir = cmp.Or(dir, "notes")
		kept = folder(dir)
		setting.Notice(display.Plain("Notes are kept in the folder " + dir + "."))
	}
	first, err := folder(dir).read(setting.Keeps || dir == "")
	if err == nil && len(first) > 0 {
		err = folder(dir).dropPrivate(first, setting.Private)
	}
	if err != nil {
		return kit.Kit{}, usage.Errorf("the notes in %s: %w", dir, err)
	}
	tool := kit.NewTool("notes", "Keeps notes by title, to read again later.", parameters, func(ctx context.Context, c call) (string, error) {
		return ctx.Value(notebookKey{}).(*notebook).run(c)
	})
	begin := func(ctx context.Context) (context.Context, func(), error) {
		return context.WithValue(ctx, notebookKey{}, &notebook{notes: maps.Clone(first), folder: kept}), func() {}, nil
	}
	return kit.Kit{Tools: []rollout.Tool{tool}, Begin: begin}, nil
}

func (n *notebook) run(c call) (result string, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.folder != "" { // the user may have edited them
		if n.notes, err = n.folder.read(true); err != nil {
			return "", outage(err)
		}
	}
	titles := slices.Sorted(maps.Keys(n.notes))
	title := strings.TrimSuffix(strings.TrimSpace(c.Title), ".md")
	if at := slices.IndexFunc(titles, func(t string) bool { return strings.EqualFold(t, title) }); at >= 0 && !slices.Contains(titles, title) {
		title = titles[at] // some file systems take the two for one
	}
	switch note, exists := n.notes[title]; {
	case c.Action == "list":
		result = cmp.Or(strings.Join(titles, "\n"), "There are no notes.")
	case c.Action == "search":
		result = n.search(titles, cmp.Or(c.Text, title))
	case c.Action == "write":
		return n.write(title, "", c.Text)
	case c.Action == "append":
		return n.write(title, note, c.Text)
	case !exists:
		return "", fmt.Errorf("there is no note %.80q; the notes are %q", title, titles)
	case c.Action == "delete":
		delete(n.notes, title)
		return "Deleted.", outage(n.folder.remove(title))
	default:
		result = note
	}
	return document.Page(result, c.Page)
}

func (n *notebook) search(titles []string, text string) string {
	var matches []string
	for _, title := range titles {
		if strings.Contains(strings.ToLower(title), strings.ToLower(text)) {
			matches = append(matches, document.Matches(title, n.notes[title], "", mostMatches)...)
		} else {
			matches = append(matches, document.Matches(title, n.notes[title], text, mostMatches)...)
		}
	}
	return cmp.Or(strings.Join(matches, "\n"), "Nothing was found.")
}

var plainTitle = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN _.,'()-]{0,59}$`)

func (n *notebook) write(title, before, text string) (string, error) {
	_, exists := n.notes[title]
	switch {
	case !exists && !plainTitle.MatchString(title):
		return "", errors.New("a note needs a title, of up to 60 letters, digits and spaces")
	case strings.TrimSpace(text) == "":
		return "", errors.New("give the text to write")
	case len(before)+len(text) > mostNoteBytes:
		return "", fmt.Errorf("a note holds up to %d MB", mostNoteBytes>>20)
	case before != "" && !strings.HasSuffix(before, "\n"):
		before += "\n"
	}
	n.notes[title] = before + strings.TrimSuffix(strings.ReplaceAll(text, "\x00", ""), "\n") + "\n"
	return "Saved.", outage(n.folder.write(title, n.notes[title]))
}

func outage(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the notes are %w: %w", rollout.ErrUnavailable, err)
}
