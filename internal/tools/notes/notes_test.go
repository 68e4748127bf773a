package notes

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/kits"
)

func TestEachEpisodeHasItsOwnCopy(t *testing.T) {
	dir := testkit.WriteFolder(t, map[string]string{"Plan.md": "Buy nails", "other.txt": "x"})
	kit := kits.Open(t, Toolmaker, dir, false)
	kits.Begin(t, kit, nil).Want(
		`{"action": "append", "title": "plan.md", "text": "Buy wood"}`, "Saved.",
		`{"action": "read", "title": "Plan"}`, "Buy nails\nBuy wood\n",
		`{"action": "write", "title": "Prices", "text": "WOOD: 4"}`, "Saved.",
		`{"action": "search", "text": "wood"}`, "Plan:2: Buy wood\nPrices:1: WOOD: 4",
		`{"action": "delete", "title": "Plan"}`, "Deleted.",
		`{"action": "read", "title": "Plan"}`, `Error: there is no note "Plan"; the notes are ["Prices"]`,
	)
	kits.Begin(t, kit, nil).Want(`{"action": "list"}`, "Plan", `{"action": "read", "title": "Plan"}`, "Buy nails")
	files := testkit.Must(os.ReadDir(dir))
	if len(files) != 2 || string(testkit.Must(os.ReadFile(filepath.Join(dir, "Plan.md")))) != "Buy nails" {
		t.Errorf("the folder has changed: %v", files)
	}
}

func TestKeptNotesAreFilesInTheirFolderAlone(t *testing.T) {
	outer := testkit.WriteFolder(t, map[string]string{"private.md": "mine"})
	dir := filepath.Join(outer, "notes")
	e := kits.Begin(t, kits.Open(t, Toolmaker, dir, true), nil)
	e.Want(
		`{"action": "write", "title": "Größe", "text": "# Big"}`, "Saved.",
		`{"action": "write", "title": "../private", "text": "x"}`, "Error: a note needs a title...",
		`{"action": "write", "title": "Größe"}`, "Error: give the text to write",
	)
	_ = os.Symlink("../private.md", filepath.Join(dir, "link.md"))
	e.Want(`{"action": "read", "title": "link"}`, "Error: there is no note...",
		`{"action": "append", "title": "link", "text": "x"}`, "Saved.")
	for name, want := range map[string]string{"private.md": "mine", "notes/Größe.md": "# Big\n"} {
		if got := string(testkit.Must(os.ReadFile(filepath.Join(outer, name)))); got != want {
			t.Errorf("%s holds %q", name, got)
		}
	}
}
