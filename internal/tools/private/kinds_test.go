package private

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

func TestDataFilesAreThoseThatAFolderIsReadFrom(t *testing.T) {
	for _, c := range []struct{ data, documents string }{
		{"train.jsonl.gz test.csv.gz validation.json.zst", "prices.csv.gz"},
		{"train/data.arrow test.feather", "notes.txt"},
		{"easy.csv hard.tsv.bz2", "notes.txt"},
		{"train.csv hard-00000-of-00001.csv", "prices.csv"},
		{"dataset_infos.json quiz.csv", "README.txt"},
	} {
		files := map[string]string{}
		for name := range strings.FieldsSeq(c.data + " " + c.documents) {
			files[name] = ""
		}
		dir := testkit.WriteFolder(t, files)
		found := DataFiles([]string{dir})
		for name := range files {
			if got := slices.Contains(found, filepath.Join(dir, name)); got != strings.Contains(c.data, name) {
				t.Errorf("beside %s, %s is taken for data: %v", c.data, name, got)
			}
		}
	}
}
