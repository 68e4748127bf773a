package skills

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/kits"
)

func TestOnlyNamesAndDescriptionsComeFirst(t *testing.T) {
	dir := testkit.WriteFolder(t, map[string]string{
		"tea/SKILL.md": "\ufeff---\r\nname: make-tea\r\ndescription: >\r\n  For hot\r\n  drinks.\r\n" +
			"license: MIT\r\n---\r\nBoil water.\r\n",
		"tea/more/times.txt": "3 minutes", "toast/SKILL.md": "---\ndescription: For bread.\n---\nBrown it.",
	})
	kit := kits.Open(t, Toolmaker, dir, false)
	offered := kit.Tools[0].Spec().Description
	if !strings.HasSuffix(offered, "\n- make-tea: For hot drinks.\n- toast: For bread.") {
		t.Errorf("offered %q", offered)
	}
	kits.Begin(t, kit, nil).Want(
		`{"name": "make-tea"}`, "Boil water.\n\nThis skill's other files: more/times.txt",
		`{"name": "make-tea", "file": "./more/times.txt"}`, "3 minutes",
		`{"name": "make-tea", "file": "../toast/SKILL.md"}`, "Error: ...",
	)
	alone := kits.Open(t, Toolmaker, filepath.Join(dir, "toast"), false)
	kits.Begin(t, alone, nil).Want(`{"name": "toast"}`, "Brown it.")
}

func TestABadSkillIsNamed(t *testing.T) {
	const good = "---\nname: x\ndescription: y\n---\n"
	for want, files := range map[string]map[string]string{
		"has a SKILL.md": {"a/README.md": good}, "must begin with name": {"a/SKILL.md": "# Tea"},
		"has the name x too": {"a/SKILL.md": good, "b/SKILL.md": good},
	} {
		if got := kits.Refusal(t, Toolmaker, testkit.WriteFolder(t, files)); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
