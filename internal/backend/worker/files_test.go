package worker

import (
	"bytes"
	"os"
	"testing"
	"testing/fstest"
)

func TestAFolderTravelsWithItsSubfolders(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	if err := os.CopyFS(from, fstest.MapFS{"weights": {}, "templates/more/tools.jinja": {}}); err != nil {
		t.Fatal(err)
	}
	var archive bytes.Buffer
	if err := pack(&archive, from); err != nil {
		t.Fatal(err)
	}
	if err := unpack(&archive, to); err != nil {
		t.Fatal(err)
	}
	if err := fstest.TestFS(os.DirFS(to), "weights", "templates/more/tools.jinja"); err != nil {
		t.Error(err)
	}
}
