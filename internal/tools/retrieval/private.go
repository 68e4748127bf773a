package retrieval

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/tools/private"
)

// refusePrivate refuses an index that holds the data, a copy of it, or keys.
// It is not enough to skip such a file in each search: its chunks would crowd the others out of the rankings.
func (x *Index) refusePrivate(ctx context.Context, golds []string) error {
	var folder string
	if err := x.store.QueryRowContext(ctx, "SELECT folder FROM settings").Scan(&folder); err != nil {
		return err
	}
	indexed, err := storedFiles(ctx, x.store)
	if err != nil {
		return err
	}
	var data []*dataFile
	for _, name := range private.DataFiles(golds) {
		if info, err := os.Stat(name); err == nil {
			data = append(data, &dataFile{path: name, info: info})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(indexed)) {
		if private.IsName(path.Base(name)) {
			return usage.Errorf("it holds %s, which may hold keys; index its folder again, which leaves that out", name)
		}
		isThisFile := func(d *dataFile) bool { return d.matches(filepath.Join(folder, name), indexed[name]) }
		if slices.ContainsFunc(data, isThisFile) {
			return usage.Errorf("it holds %s, so the model could look up the golds; "+
				"move that file out of the folder, and index it again", name)
		}
	}
	return nil
}

type dataFile struct {
	path string
	info os.FileInfo
	// digest is found once an indexed file has the same size.
	digest string
}

// matches reports whether an indexed file is an earlier version of this one, or has its content.
func (d *dataFile) matches(full string, indexed version) bool {
	if filepath.Base(full) == d.info.Name() {
		if info, err := os.Stat(full); err == nil && os.SameFile(info, d.info) {
			return true
		}
	}
	if indexed.size != d.info.Size() {
		return false
	}
	if d.digest == "" {
		content, _ := os.ReadFile(d.path) // the problems have just been read from it
		d.digest = fmt.Sprintf("%x", sha256.Sum256(content))
	}
	return d.digest == indexed.digest
}
