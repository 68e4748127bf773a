package dataset

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
)

var (
	// Where a split is there in several formats, the first of these is read.
	dataExtensions = []string{
		".parquet", ".jsonl", ".json", ".ndjson", ".csv", ".tsv", ".xlsx", ".txt", ".arrow", ".feather",
	}
	// These never hold a document, so they are looked at first where no name says what the data is.
	recordExtensions = []string{".parquet", ".jsonl", ".json", ".ndjson", ".arrow", ".feather"}

	splitWord = regexp.MustCompile(
		`(?i)(?:^|[^a-z])(train(?:ing)?|test(?:ing)?|eval|val(?:id(?:ation)?)?|dev)(?:[^a-z]|$)`)
	notData = regexp.MustCompile(`(?i)^([.~]|license|readme|dataset_info)`)
)

// unnamed is the split of a folder's only file, and begins the IDs of its problems.
const unnamed = "row"

// A plan says which files hold which split.
type plan struct {
	usual  map[string]fileSet
	others []fileSet
	// undecided is true if several sets could equally be a usual split, as test2024 and test2025 could.
	// They are then among the others.
	undecided bool
}

// plan assigns files to splits by their names. Where several sets would serve one split, the plainest does: test.jsonl
// before test_socratic.jsonl, main/ before socratic/.
func (f folder) plan(rules int) (plan, error) {
	files := f.files
	if rules != FirstRules {
		var err error
		if files, err = f.withoutLeftovers(); err != nil {
			return plan{}, err
		}
	}
	files = slices.DeleteFunc(slices.Clone(files), func(name string) bool { return !isDataFile(name, rules) })
	sets := groupShards(files, rules)
	slices.SortStableFunc(sets, func(a, b fileSet) int { return a.penalty(rules) - b.penalty(rules) })

	p := plan{usual: map[string]fileSet{}}
	var leads []fileSet // the other splits are looked for beside these
	for _, split := range []string{Train, Validation, Test} {
		best := lowestPenalty(sets, rules, func(s fileSet) bool { return s.split == split })
		// Beside eval.jsonl, test.jsonl is the test split.
		exact := lowestPenalty(best, rules, func(s fileSet) bool { return s.name == split })
		if exact != nil && rules != FirstRules && inSameFolder(best) {
			best = exact
		}
		switch {
		case len(best) == 1:
			p.usual[split] = best[0]
		case len(best) > 1:
			// Files such as test2024 and test2025 in one folder can still be chosen by name.
			canChooseByName := rules != FirstRules && inSameFolder(best) && splitOf(best[0].name) != "" && exact == nil
			if !canChooseByName {
				return p, usage.Errorf("%s: several files could be the %s split (%s); name a file or a subfolder",
					f.name, split, firstNames(firstFiles(best)))
			}
			p.undecided = true
		}
		leads = append(leads, best...)
	}
	switch {
	case leads == nil && len(sets) == 1 && (rules != FirstRules || len(files) == 1):
		p.usual[unnamed] = sets[0]
	case leads == nil:
		p.others = unusualSplits(sets)
		if p.others == nil || rules == FirstRules {
			return p, usage.Errorf("%s: no file has train or test in its name; name a file or a subfolder instead. "+
				"The data files are: [%s]", f.name, firstNames(files))
		}
	case rules != FirstRules:
		p.others = f.splitsBeside(leads, sets, p.usual)
	}
	return p, nil
}

func isDataFile(name string, rules int) bool {
	extension := formatExtension(name)
	isArrow := extension == ".arrow" || extension == ".feather"
	if rules == FirstRules && (isArrow || compressionSuffix.MatchString(name)) {
		return false
	}
	return slices.Contains(dataExtensions, extension) && !notData.MatchString(path.Base(name))
}

// lowestPenalty returns, of the sets that pass, those with the lowest penalty. The sets must be sorted by penalty.
func lowestPenalty(sets []fileSet, rules int, passes func(fileSet) bool) (best []fileSet) {
	for _, set := range sets {
		if passes(set) && (best == nil || set.penalty(rules) == best[0].penalty(rules)) {
			best = append(best, set)
		}
	}
	return best
}

// splitsBeside returns the further splits in the folders and formats of the leads.
func (f folder) splitsBeside(leads, sets []fileSet, usual map[string]fileSet) (others []fileSet) {
	taken := map[string]bool{Train: true, Validation: true, Test: true}
	for set := range maps.Values(usual) {
		taken[set.name] = true
	}
	for _, set := range sets {
		beside := slices.ContainsFunc(leads, func(lead fileSet) bool {
			return lead.dir == set.dir && lead.extension == set.extension
		})
		if beside && !taken[set.name] && (set.split != "" || set.shardCount > 0 || f.published) {
			others = append(others, set)
			taken[set.name] = true
		}
	}
	return others
}

// unusualSplits returns the splits of a folder in which no file has a usual name, or nil if they lie in several places.
func unusualSplits(sets []fileSet) (others []fileSet) {
	sets = slices.DeleteFunc(slices.Clone(sets), func(s fileSet) bool { return s.extension == ".txt" })
	isTable := func(s fileSet) bool { return !slices.Contains(recordExtensions, s.extension) }
	if records := slices.DeleteFunc(slices.Clone(sets), isTable); len(records) > 0 {
		sets = records
	}
	if len(sets) == 0 || (!sets[0].inPlainFolder() && !inSameFolder(sets)) {
		return nil
	}
	for _, set := range sets {
		named := slices.ContainsFunc(others, func(other fileSet) bool { return other.name == set.name })
		if !named && (set.inPlainFolder() || set.dir == sets[0].dir) {
			others = append(others, set)
		}
	}
	return others
}

func inSameFolder(sets []fileSet) bool {
	return !slices.ContainsFunc(sets, func(s fileSet) bool { return s.dir != sets[0].dir })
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

// penalty ranks the sets of a split, the lowest first: by folder, then by whether the name is the split's alone,
// then by format.
func (s fileSet) penalty(rules int) int {
	rank := 2 * slices.Index(dataExtensions, s.extension)
	if compressionSuffix.MatchString(s.files[0]) {
		rank++
	}
	if path.Dir(s.files[0]) != s.dir { // it is called after its folder
		rank += 50
	}
	hasOtherWords := splitWord.ReplaceAllString(s.name, "") != ""
	hasDigits := rules != FirstRules && strings.ContainsAny(s.name, "0123456789")
	if hasOtherWords || hasDigits {
		rank += 100
	}
	if !s.inPlainFolder() {
		rank += 1000
	}
	return rank
}

func (s fileSet) inPlainFolder() bool {
	return slices.Contains([]string{".", "data", "main", "default"}, s.dir)
}

func firstFiles(sets []fileSet) (names []string) {
	for _, set := range sets {
		names = append(names, set.files[0])
	}
	return names
}

func firstNames(names []string) string {
	return cmp.Or(strings.Join(names[:min(len(names), 20)], ", "), "none")
}
