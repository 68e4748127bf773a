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
	maxNoteBytes = 1 << 20
	maxMatches   = 20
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
	initial, err := folder(dir).read(setting.Keeps || dir == "")
	if err == nil && len(initial) > 0 {
		err = folder(dir).dropPrivate(initial, setting.Private)
	}
	if err != nil {
		return kit.Kit{}, usage.Errorf("the notes in %s: %w", dir, err)
	}
	run := func(ctx context.Context, c call) (string, error) {
		return ctx.Value(notebookKey{}).(*notebook).run(c)
	}
	tool := kit.NewTool("notes", "Keeps notes by title, to read again later.", parameters, run)
	begin := func(ctx context.Context) (context.Context, func(), error) {
		own := &notebook{notes: maps.Clone(initial), folder: kept}
		return context.WithValue(ctx, notebookKey{}, own), func() {}, nil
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
	// Some file systems ignore case, so a title that differs only in case names the note that is there.
	at := slices.IndexFunc(titles, func(t string) bool { return strings.EqualFold(t, title) })
	if at >= 0 && !slices.Contains(titles, title) {
		title = titles[at]
	}
	note, exists := n.notes[title]
	switch {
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

// search returns the lines that hold the text. All lines of a note match if its title does.
func (n *notebook) search(titles []string, text string) string {
	var matches []string
	for _, title := range titles {
		if strings.Contains(strings.ToLower(title), strings.ToLower(text)) {
			matches = append(matches, document.Matches(title, n.notes[title], "", maxMatches)...)
		} else {
			matches = append(matches, document.Matches(title, n.notes[title], text, maxMatches)...)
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
	case len(before)+len(text) > maxNoteBytes:
		return "", fmt.Errorf("a note holds up to %d MB", maxNoteBytes>>20)
	case before != "" && !strings.HasSuffix(before, "\n"):
		before += "\n"
	}
	n.notes[title] = before + strings.TrimSuffix(strings.ReplaceAll(text, "\x00", ""), "\n") + "\n"
	return "Saved.", outage(n.folder.write(title, n.notes[title]))
}

// outage marks an error, if there is one, as none of the model's doing.
func outage(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the notes are %w: %w", rollout.ErrUnavailable, err)
}
