package dataset

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
)

// A folder is one on this machine, or a data set on the Hub.
type folder struct {
	name  string
	files []string
	// local gives a file's path on this machine.
	local func(file string) (string, error)
	// published is true on the Hub. There a file beside a split is another split, while here it may be some output.
	published bool
}

func openFolder(ctx context.Context, dir string, options Options) (*Source, error) {
	var names []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		isNestedOrHidden := name != "." && (strings.Contains(name, "/") || strings.HasPrefix(name, "."))
		if err == nil && entry.IsDir() && isNestedOrHidden {
			return fs.SkipDir
		}
		names = append(names, name)
		return cmp.Or(err, ctx.Err())
	})
	if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	local := func(name string) (string, error) { return filepath.Join(dir, name), nil }
	return folder{name: dir, files: names, local: local}.open(ctx, options)
}

func (f folder) open(ctx context.Context, options Options) (*Source, error) {
	plan, err := f.plan(options.Rules)
	if err != nil {
		return nil, err
	}
	source := &Source{
		Name:    f.name,
		splits:  map[string][]Problem{},
		others:  map[string][]Problem{},
		unread:  map[string]error{},
		aliases: map[string]string{},
	}
	digest := sha256.New()
	for _, split := range slices.Sorted(maps.Keys(plan.usual)) {
		paths, err := f.localPaths(plan.usual[split])
		if err != nil {
			return nil, err
		}
		if source.splits[split], err = source.readSplit(ctx, split, paths, options, digest); err != nil {
			return nil, err
		}
		source.Notices = append(source.Notices, plan.usual[split].missingShards()...)
		if split != unnamed {
			source.aliases[split] = split
		}
		source.aliases[plan.usual[split].name] = split
	}
	if err := f.readOthers(ctx, source, plan.others, options, digest); err != nil {
		return nil, err
	}
	source.SHA256 = fmt.Sprintf("%x", digest.Sum(nil))
	source.makeWholeIfSingle(plan.undecided)
	if len(source.others) > 0 {
		source.Notices = append(source.Notices, "splits that are used only if --split or --eval-split names them: "+
			firstNames(slices.Sorted(maps.Keys(source.others))))
	}
	return source, nil
}

// readOthers adds the splits with other names. One that cannot be read is an error only when it is asked for,
// or when there is nothing else: it may have no answers, or be no split at all.
func (f folder) readOthers(
	ctx context.Context, source *Source, others []fileSet, options Options, digest io.Writer,
) error {
	for _, set := range others {
		paths, err := f.localPaths(set)
		if err != nil {
			return err
		}
		// The digest goes by the bytes alone, since whether a split can be read depends on the options.
		for _, path := range paths {
			if err := hashFile(digest, path); err != nil {
				return usage.Errorf("%w", err)
			}
		}
		part := new(Source)
		problems, err := part.readSplit(ctx, set.name, paths, options, io.Discard)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			source.unread[set.name] = err
			source.Notices = append(source.Notices, fmt.Sprintf("%s is left out: %v", set.name, err))
			continue
		}
		source.others[set.name] = problems
		source.Layout = cmp.Or(source.Layout, part.Layout)
		source.Notices = slices.Concat(source.Notices, part.Notices, set.missingShards())
		source.addUnused(part.Unused)
	}
	if len(source.splits) == 0 && len(source.others) == 0 {
		return source.unread[others[0].name]
	}
	return nil
}

// readSplit returns the problems of a split's files, and gives the source their layout and notices.
func (s *Source) readSplit(
	ctx context.Context, split string, paths []string, options Options, digest io.Writer,
) (problems []Problem, err error) {
	for _, path := range paths {
		part, err := openFile(ctx, path, options)
		if err != nil {
			return nil, err
		}
		problems = append(problems, part.whole...)
		s.Layout = part.Layout
		s.Notices = append(s.Notices, part.Notices...)
		s.addUnused(part.Unused)
		_, _ = io.WriteString(digest, part.SHA256) // a hash never fails
	}
	if len(paths) > 1 || problems[0].ID == "row-1" {
		assignIDs(problems, split)
	}
	return problems, nil
}

func (s *Source) addUnused(columns []string) {
	for _, column := range columns {
		if !slices.Contains(s.Unused, column) {
			s.Unused = append(s.Unused, column)
		}
	}
}

// makeWholeIfSingle lets a source's only split serve for training and for evaluation alike, as a file does.
// undecided says that several files could be a usual split, so that none is.
func (s *Source) makeWholeIfSingle(undecided bool) {
	if len(s.splits) == 0 && len(s.others) == 1 {
		s.splits = s.others
		s.others = nil
		for name := range s.splits {
			s.aliases[name] = name
		}
	}
	if len(s.splits) == 1 && (!undecided || len(s.others) == 0) {
		s.whole = slices.Collect(maps.Values(s.splits))[0]
		s.splits = nil
	}
}

func (f folder) localPaths(set fileSet) (paths []string, err error) {
	for _, file := range set.files {
		path, err := f.local(file)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func hashFile(digest io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(digest, file)
	return err
}
