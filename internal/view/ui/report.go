package ui

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/run"
)

// A report takes no further steps' episodes past this size, so that it can be mailed.
const reportBytes = 15 << 20

// A snapshot holds what the page would otherwise ask the server for.
type snapshot struct {
	Runs      []listing                              `json:"runs"`
	Overviews map[run.Dir]overview                   `json:"overviews"`
	Episodes  map[run.Dir]map[string]json.RawMessage `json:"episodes"`
}

// Report returns the page as one file with only what is public,
// and the number of steps whose episodes it had no room for.
func Report(named []run.Dir) (page []byte, leftOut int, err error) {
	dirs := runsIn(named)
	s := snapshot{
		Runs:      publicListings(dirs),
		Overviews: map[run.Dir]overview{},
		Episodes:  map[run.Dir]map[string]json.RawMessage{},
	}
	for i, dir := range dirs {
		key := s.Runs[i].Path
		s.Episodes[key] = map[string]json.RawMessage{}
		s.Overviews[key], err = inFolder(dir, func(f folder) (overview, error) {
			v, err := f.overview()
			if err == nil {
				err = f.gather(s.Episodes[key], slices.Sorted(maps.Keys(v.Episodes)), reportBytes/len(dirs))
			}
			maps.DeleteFunc(v.Episodes, func(name string, _ int64) bool {
				if s.Episodes[key][name] == nil && strings.HasPrefix(name, "step-") {
					leftOut++
				}
				return s.Episodes[key][name] == nil
			})
			for name := range v.Episodes {
				v.Episodes[name] = 0 // nothing in a report changes
			}
			return v.public(), err
		})
		if err != nil {
			return nil, 0, err
		}
	}
	var out bytes.Buffer
	err = writePage(&out, &s)
	return out.Bytes(), leftOut, err
}

// gather takes the held-out scores, and then steps from all over the run for as long as there is room.
func (f folder) gather(into map[string]json.RawMessage, names []string, room int) error {
	var scores, steps []string
	for _, name := range names {
		if strings.HasPrefix(name, "step-") {
			steps = append(steps, name)
		} else if name == run.Before || name == run.AfterSFT || name == run.After {
			scores = append(scores, name)
		}
	}
	for i, name := range append(scores, spread(steps)...) {
		if room <= 0 && i > len(scores) {
			break
		}
		episodes, err := f.episodes(name)
		for i, e := range episodes {
			episodes[i] = e.public()
		}
		if err == nil {
			into[name], err = json.Marshal(episodes)
		}
		room -= len(into[name])
		if err != nil {
			return err
		}
	}
	return nil
}

// spread orders names so that any first few lie evenly, starting with the last.
func spread(names []string) (ordered []string) {
	fromEnd := make([]uint, len(names))
	for i := range fromEnd {
		fromEnd[i] = uint(i)
	}
	// Sorted by their reversed bits, 0 to 7 become 0, 4, 2, 6, 1, 5, 3, 7: each round halves the gaps.
	slices.SortFunc(fromEnd, func(a, b uint) int { return cmp.Compare(bits.Reverse(a), bits.Reverse(b)) })
	for _, i := range fromEnd {
		ordered = append(ordered, names[len(names)-1-int(i)])
	}
	return ordered
}

// IsReport reports whether a file that starts with this text is a report.
func IsReport(start string) bool { return strings.Contains(start, "<title>rltool</title>") }
