package dataset

import (
	"encoding/json"
	"os"
	"path"
	"slices"

	"github.com/rltool/rltool/internal/base/usage"
)

// The files in which save_to_disk of `datasets` lists a Dataset's shards, and a DatasetDict's splits.
const (
	savedShards = "state.json"
	savedSplits = "dataset_dict.json"
)

// withoutLeftovers returns the folder's files without save_to_disk's own records, and without the Arrow files
// that those do not list: the cache of a map, and the shards and splits of an earlier save to the same place.
func (f folder) withoutLeftovers() ([]string, error) {
	dropped := map[string]bool{}
	for _, name := range f.files {
		dir := path.Dir(name)
		var describes func(file string) bool
		switch path.Base(name) {
		case savedShards:
			describes = func(file string) bool { return path.Dir(file) == dir && path.Ext(file) == ".arrow" }
		case savedSplits:
			describes = func(file string) bool { return path.Dir(file) != dir && path.Dir(path.Dir(file)) == dir }
		}
		if describes == nil || !slices.ContainsFunc(f.files, describes) {
			continue
		}
		listed, err := f.listedIn(name)
		if err != nil {
			return nil, err
		}
		dropped[name] = true
		for _, file := range f.files {
			if describes(file) && !slices.Contains(listed, file) && !slices.Contains(listed, path.Dir(file)) {
				dropped[file] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(f.files), func(file string) bool { return dropped[file] }), nil
}

// listedIn returns the shards, or the folders of the splits, that one of save_to_disk's records names.
func (f folder) listedIn(name string) (listed []string, err error) {
	local, err := f.local(name)
	if err != nil {
		return nil, err
	}
	var record struct {
		Splits []string                    `json:"splits"`
		Shards []struct{ Filename string } `json:"_data_files"`
	}
	content, err := os.ReadFile(local)
	if err == nil {
		err = json.Unmarshal(content, &record)
	}
	if err != nil {
		return nil, usage.Errorf("%s: %s is damaged (%w); save the set again, or name one of its files",
			f.name, name, err)
	}
	for _, split := range record.Splits {
		listed = append(listed, path.Join(path.Dir(name), split))
	}
	for _, shard := range record.Shards {
		file := path.Join(path.Dir(name), shard.Filename)
		if !slices.Contains(f.files, file) {
			return nil, usage.Errorf("%s: %s lists the shard %s, which is missing; copy or save the set again",
				f.name, name, file)
		}
		listed = append(listed, file)
	}
	return listed, nil
}
