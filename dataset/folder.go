package dataset

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/usage"
)

var (
	dataExtensions = []string{".parquet", ".jsonl", ".json", ".ndjson", ".csv", ".tsv", ".xlsx", ".txt"}
	splitWord      = regexp.MustCompile(`(?i)(?:^|[^a-z])(train(?:ing)?|test(?:ing)?|eval|val(?:id(?:ation)?)?|dev)(?:[^a-z]|$)`)
	shardSuffix    = regexp.MustCompile(`[-_]?\d+(-of-\d+(-[0-9a-f]+)?)?$`)
)

func openFolder(ctx context.Context, dir string, options Options) (*Source, error) {
	var names []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && (strings.Count(name, "/") > 0 || strings.HasPrefix(name, ".")) {
			return fs.SkipDir
		}
		names = append(names, name)
		return cmp.Or(err, ctx.Err())
	})
	if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	local := func(name string) (string, error) { return filepath.Join(dir, name), nil }
	return openSplits(ctx, dir, names, options, local)
}

// openSplits reads the files of a folder or a repository. local gives a file's path on this machine.
func openSplits(
	ctx context.Context, name string, listing []string, options Options, local func(string) (string, error),
) (*Source, error) {
	files, err := filesBySplit(listing)
	if err != nil {
		return nil, usage.Errorf("%s: %w", name, err)
	}
	source, digest := &Source{Name: name, splits: map[string][]Problem{}}, sha256.New()
	for _, split := range slices.Sorted(maps.Keys(files)) {
		for _, file := range files[split] {
			path, err := local(file)
			if err != nil {
				return nil, err
			}
			part, err := openFile(ctx, path, options)
			if err != nil {
				return nil, err
			}
			source.splits[split] = append(source.splits[split], part.whole...)
			source.Layout, source.Notices = part.Layout, append(source.Notices, part.Notices...)
			digest.Write([]byte(part.SHA256))
		}
		if problems := source.splits[split]; len(files[split]) > 1 || problems[0].ID == "row-1" {
			nameAll(problems, split)
		}
		if len(files) == 1 {
			source.whole, source.splits = source.splits[split], nil
		}
	}
	source.SHA256 = fmt.Sprintf("%x", digest.Sum(nil))
	return source, nil
}

// filesBySplit goes by the names. Where several would serve one split, the plainest does: test.jsonl
// before test_socratic.jsonl, main/ before socratic/. Shards go together.
func filesBySplit(listing []string) (map[string][]string, error) {
	sets := map[string]map[string][]string{} // by split, then by name without the shard's number
	var all []string
	for _, name := range listing {
		extension, base := strings.ToLower(path.Ext(name)), strings.ToLower(path.Base(name))
		if !slices.Contains(dataExtensions, extension) || strings.ContainsAny(base[:1], ".~") ||
			strings.HasPrefix(base, "license") || strings.HasPrefix(base, "readme") || strings.HasPrefix(base, "dataset_info") {
			continue
		}
		all = append(all, name)
		if split := splitOf(name); split != "" {
			set := shardSuffix.ReplaceAllString(name[:len(name)-len(extension)], "") + extension
			if sets[split] == nil {
				sets[split] = map[string][]string{}
			}
			sets[split][set] = append(sets[split][set], name)
		}
	}
	if len(sets) == 0 && len(all) == 1 {
		return map[string][]string{"row": all}, nil
	}
	if len(sets) == 0 {
		return nil, fmt.Errorf("no file has train or test in its name; name one of the files instead. The data files are: [%s]", strings.Join(all[:min(len(all), 20)], ", "))
	}
	files := map[string][]string{}
	for split, candidates := range sets {
		names := slices.SortedFunc(maps.Keys(candidates), func(a, b string) int { return oddness(a) - oddness(b) })
		if len(names) > 1 && oddness(names[0]) == oddness(names[1]) {
			slices.Sort(names)
			return nil, fmt.Errorf("several files could be the %s split (%s); name a file or a subfolder", split, strings.Join(names[:min(len(names), 20)], ", "))
		}
		files[split] = slices.Sorted(slices.Values(candidates[names[0]]))
	}
	return files, nil
}

func splitOf(name string) string {
	words := splitWord.FindAllStringSubmatch(name, -1)
	if words == nil {
		return ""
	}
	switch word := strings.ToLower(words[len(words)-1][1]); {
	case strings.HasPrefix(word, "train"):
		return Train
	case strings.HasPrefix(word, "test"), word == "eval":
		return Test
	}
	return Validation
}

// oddness ranks the files of a split: by folder, then by whether the name is the split's alone, then by format.
func oddness(name string) int {
	rank := slices.Index(dataExtensions, path.Ext(name))
	if stem := strings.TrimSuffix(path.Base(name), path.Ext(name)); splitWord.ReplaceAllString(stem, "") != "" {
		rank += 10
	}
	if !slices.Contains([]string{".", "data", "main", "default"}, path.Dir(name)) {
		rank += 100
	}
	return rank
}
