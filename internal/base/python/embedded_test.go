package python

import (
	"io/fs"
	"os"
	"path"
	"testing"
	"testing/fstest"

	"github.com/rltool/rltool/scripts"
)

func TestEveryPythonFileIsEmbeddedAndDigested(t *testing.T) {
	check := func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".py" {
			return err
		}
		if _, err := fs.Stat(scripts.Files, name); err != nil {
			t.Errorf("%s is not embedded; add its folder to scripts/embed.go", name)
		}
		original := fstest.MapFS{name: {Data: []byte("a = 1")}}
		edited := fstest.MapFS{name: {Data: []byte("a = 2")}}
		if digestOf(original) == digestOf(edited) {
			t.Errorf("an edit to %s would not change the digest, so a stale copy would run", name)
		}
		return nil
	}
	if err := fs.WalkDir(os.DirFS("../../../scripts"), "rltool_worker", check); err != nil {
		t.Fatal(err)
	}
}
