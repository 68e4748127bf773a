//go:build unix

package terminal

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/kits"
)

func TestItListsReadsAndSearches(t *testing.T) {
	dir := testkit.WriteFolder(t, map[string]string{
		"a.txt": "one\r\nTwo (2)\r\n", "src/b.md": "# two", ".git/c": "two", "image.png": "two\x00",
		"long.txt": strings.Repeat("line\n", 1000),
	})
	e := kits.Begin(t, kits.Open(t, Toolmaker, dir, false), nil)
	e.Want(
		`{"action": "list"}`, "a.txt\nimage.png\nlong.txt\nsrc/",
		`{"action": "list", "path": "./src/"}`, "src/b.md",
		`{"action": "read", "path": "/src/b.md"}`, "# two",
		`{"action": "search", "text": "TWO"}`,
		"a.txt:2: Two (2)\nsrc/b.md:1: # two\n[not searched, since they cannot be read as text: image.png]",
		`{"action": "search", "text": "(2", "path": "a.txt"}`, "a.txt:2: Two (2)",
		`{"action": "search", "text": "$(touch x)", "path": "src"}`, "Nothing was found.",
		`{"action": "read", "path": "image.png"}`, "Error: image.png: it is not UTF-8 text",
		`{"action": "read", "path": "long.txt", "page": 2}`, strings.Repeat("line\n", 200)+"[page 2 of 2]",
		`{"action": "read", "path": "long.txt", "page": 3}`, "Error: the last page is 2",
	)
	if found := e.Call(`{"action": "search", "text": "line"}`); !strings.Contains(found, "[over 200 lines match]") {
		t.Errorf("found %q", found)
	}
}

func TestNothingLeadsOutOfTheFolder(t *testing.T) {
	outer := testkit.WriteFolder(t, map[string]string{"private/key.txt": "hunter2", "open/a.txt": "public"})
	dir := filepath.Join(outer, "open")
	links := map[string]string{
		"file": "../private/key.txt", "folder": "../private", "whole": filepath.Join(outer, "private"),
		"inner": "a.txt",
	}
	for name, target := range links {
		_ = os.Symlink(target, filepath.Join(dir, name))
	}
	_ = syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600)
	e := kits.Begin(t, kits.Open(t, Toolmaker, dir, false), nil)
	paths := []string{
		"", "..", "../private/key.txt", "a.txt/../../private", outer + "/private/key.txt", "file", "folder",
		"folder/key.txt", "whole/key.txt", "pipe",
	}
	for _, path := range paths {
		for _, action := range []string{"list", "read", "search"} {
			reply := e.Call(`{"action": "` + action + `", "text": "hunter", "path": "` + path + `"}`)
			result := strings.ReplaceAll(reply, strings.TrimPrefix(path, "/")+":", "")
			if strings.Contains(result, "hunter2") ||
				!strings.HasPrefix(result, "Error") && strings.Contains(result, "key.txt") {
				t.Errorf("%s %s gave %q", action, path, result)
			}
		}
	}
	e.Want(`{"action": "read", "path": "inner"}`, "public")
}
