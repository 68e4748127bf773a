package dataset

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	shardSuffix = regexp.MustCompile(`[-_]?(\d+)(?:-of-(\d+)(?:-[0-9a-f]+)?)?$`)
	// A file with such a name is called after its folder, as in train/data-00000-of-00001.arrow.
	partName = regexp.MustCompile(`(?i)^(data|part|shard|chunk|)$`)
)

// A fileSet is a file, or the shards that make one table.
type fileSet struct {
	// name has no folder, shard number or extension, and extension no compression.
	dir, name, extension string
	// split is the usual split that its path names, if any.
	split string
	files []string
	// shardCount is the N of "-of-N", where the names have that.
	shardCount int
}

// groupShards puts the files into sets, in the order of their names.
func groupShards(files []string, rules int) (sets []fileSet) {
	files = slices.Sorted(slices.Values(files))
	stems := map[string]bool{}
	for _, file := range files {
		stems[stemOf(file)] = true
	}
	places := map[[3]string]int{}
	for _, file := range files {
		set := fileSet{extension: formatExtension(file), split: splitOf(file)}
		stem := stemOf(file)
		number := shardSuffix.FindStringSubmatch(stem)
		if number != nil && (rules == FirstRules || isShard(stem, stems)) {
			stem = strings.TrimSuffix(stem, number[0])
			if rules != FirstRules {
				set.shardCount, _ = strconv.Atoi(number[2]) // 0 where the name does not say
			}
		}
		dir, name := path.Split(stem)
		set.dir = path.Clean(dir)
		set.name = name
		if rules != FirstRules && set.dir != "." && partName.MatchString(name) {
			set.name = path.Base(set.dir)
			set.dir = path.Dir(set.dir)
		}
		key := [3]string{stem, set.extension + strings.ToLower(compressionSuffix.FindString(file)), set.split}
		if _, known := places[key]; !known {
			places[key] = len(sets)
			sets = append(sets, set)
		}
		sets[places[key]].files = append(sets[places[key]].files, file)
	}
	return sets
}

// stemOf is a file's path without its extensions.
func stemOf(file string) string {
	file = compressionSuffix.ReplaceAllString(file, "")
	return strings.TrimSuffix(file, path.Ext(file))
}

// isShard tells a number that counts shards from a year or a size, as in test2024 or train_500.
// A count says "-of-N", has leading zeros, or runs without a gap from 0 or 1.
func isShard(stem string, stems map[string]bool) bool {
	at := shardSuffix.FindStringSubmatchIndex(stem)
	name := stem[:at[0]]
	before := stem[:at[2]] // the name, and any separator before the digits
	digits := stem[at[2]:at[3]]
	if saysTotal := at[4] >= 0; saysTotal || digits[0] == '0' {
		return true
	}
	number, err := strconv.Atoi(digits)
	if err != nil {
		return false
	}
	numbered := func(n, width int) bool { return stems[fmt.Sprintf("%s%0*d", before, width, n)] }
	for number > 1 && numbered(number-1, 0) {
		number--
	}
	// 10 follows 09, 1 follows 0, and train2 follows train.
	if numbered(number-1, len(digits)) || (number == 2 && stems[name]) {
		return true
	}
	// level1 and level2 are two splits, but part1 and part2 are one.
	_, base := path.Split(name)
	return number == 1 && (numbered(0, 0) || splitOf(name) != "" || partName.MatchString(base))
}

// missingShards returns a notice if the names count more shards than there are.
func (s fileSet) missingShards() []string {
	if len(s.files) >= s.shardCount {
		return nil
	}
	return []string{fmt.Sprintf("only %d of the %d shards of %s are there", len(s.files), s.shardCount, s.name)}
}
