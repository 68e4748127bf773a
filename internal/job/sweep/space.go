package sweep

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
)

// A Space is the options that a sweep varies, in the order in which they were named.
type Space []axis

// An axis is one option, with a list of values or else a range.
type axis struct {
	name   string
	values []string
	span   *span
}

// A span is a range of numbers with both its ends, drawn evenly or evenly in their logarithm.
type span struct {
	low, high  float64
	log, whole bool
}

// These say how runs are measured, and all of a sweep's must be measured alike.
var measuring = []string{"metric", "no-eval", "no-validate", "validate-last"}

// Add takes what one --vary says of an option: a value, or for a number also several with commas between, or a range.
// A text is never split, since it may have commas of its own.
func (s *Space) Add(name, text string) error {
	name = strings.ReplaceAll(strings.TrimSpace(name), "_", "-")
	option := config.Find(name)
	switch {
	case name == "seed":
		return usage.Errorf("seeds are not settings; give their number with --seeds")
	case slices.Contains(run.NotInValues, name), slices.Contains(measuring, name):
		return usage.Errorf("--%s must be the same for all runs of a sweep, so it cannot be varied", name)
	case option.Name == "":
		return usage.Errorf("train has no option %q to vary; see rltool train --help", name)
	}
	if !s.Has(name) {
		*s = append(*s, axis{name: name})
	}
	a := &(*s)[slices.IndexFunc(*s, func(a axis) bool { return a.name == name })]
	hadSpan := a.span != nil
	var err error
	switch {
	case isText(option):
		a.values = append(a.values, text)
	case strings.Contains(text, ".."):
		a.span, err = parseSpan(option, text)
	default:
		for value := range strings.SplitSeq(text, ",") {
			a.values = append(a.values, strings.TrimSpace(value))
		}
	}
	if err == nil && (hadSpan || a.span != nil && a.values != nil) {
		return usage.Errorf("%s has a range and more; give it one range, or a list", name)
	}
	return err
}

// Has reports whether an option is varied.
func (s Space) Has(name string) bool {
	return slices.ContainsFunc(s, func(a axis) bool { return a.name == name })
}

func isText(option config.Option) bool {
	switch option.Value(&config.Options{}).(type) {
	case string, []string:
		return true
	}
	return option.IsSection()
}

func parseSpan(option config.Option, text string) (*span, error) {
	var s span
	_, s.whole = option.Value(&config.Options{}).(int)
	_, isReal := option.Value(&config.Options{}).(float64)
	if !s.whole && !isReal {
		return nil, usage.Errorf("%s takes no range; list its values, with commas between", option.Name)
	}
	var ends string
	ends, s.log = strings.CutPrefix(strings.TrimSpace(text), "log:")
	low, high, _ := strings.Cut(ends, "..")
	var lowErr, highErr error
	s.low, lowErr = strconv.ParseFloat(strings.TrimSpace(low), 64)
	s.high, highErr = strconv.ParseFloat(strings.TrimSpace(high), 64)
	switch {
	case lowErr != nil || highErr != nil || !(s.low < s.high) || math.IsInf(s.high-s.low, 0):
		return nil, usage.Errorf("%s=%s is no range; write LOW..HIGH, or log:LOW..HIGH", option.Name, text)
	case s.log && s.low <= 0:
		return nil, usage.Errorf("%s=%s needs a low end above 0, which has no logarithm", option.Name, text)
	case s.whole && (s.low != math.Floor(s.low) || s.high != math.Floor(s.high)):
		return nil, usage.Errorf("%s is a whole number, so the ends of %s must be too", option.Name, text)
	}
	return &s, nil
}

// at returns the value at a share of the way, from 0 up to but not including 1.
func (s span) at(share float64) string {
	high := s.high
	if s.whole { // so that rounding down gives the high end its turn
		high++
	}
	value := s.low + share*(high-s.low)
	if s.log {
		value = s.low * math.Pow(high/s.low, share)
	}
	if s.whole {
		return strconv.FormatFloat(min(math.Floor(value), s.high), 'f', 0, 64)
	}
	// Three digits are short enough to type again, and no rate depends on a fourth.
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return fmt.Sprint(min(max(rounded, s.low), s.high))
}

// Settings returns the whole grid, or with a sample above 0 so many different settings, drawn by the seed.
// A space that varies nothing has one.
func (s Space) Settings(sample int, seed uint64) (settings []run.Setting, err error) {
	for _, a := range s {
		if a.span == nil && len(a.values) < 2 {
			return nil, usage.Errorf("%s is to vary, and has only the value %q; "+
				"commas part only numbers, so give each text its own --vary %[1]s=TEXT", a.name, a.values[0])
		}
	}
	var all []run.Values
	if sample == 0 {
		all, err = s.grid()
	} else {
		all, err = s.sample(sample, seed)
	}
	for i, values := range all {
		settings = append(settings, run.Setting{Folder: folderName(i, len(all), values), Values: values})
	}
	return settings, err
}

func (s Space) grid() ([]run.Values, error) {
	all := []run.Values{{}}
	for _, a := range s {
		if a.span != nil {
			return nil, usage.Errorf("%s has a range, which makes no grid; "+
				"say how many settings to draw with --sample, or list its values", a.name)
		}
		if len(all)*len(a.values) > run.MostSettings {
			return nil, usage.Errorf("the grid has more than %d settings; draw some with --sample", run.MostSettings)
		}
		var longer []run.Values
		for _, values := range all {
			for _, value := range a.values {
				next := maps.Clone(values)
				next[a.name] = value
				longer = append(longer, next)
			}
		}
		all = longer
	}
	return all, nil
}

// With this many draws for each setting, even the last of a list is as good as sure to come up.
const drawsPerSetting = 50

func (s Space) sample(count int, seed uint64) (all []run.Values, err error) {
	if count < 1 || count > run.MostSettings {
		return nil, usage.Errorf("--sample %d is out of range; use 1 to %d", count, run.MostSettings)
	}
	rng := rand.New(rand.NewPCG(seed, 1))
	for range drawsPerSetting * count {
		values := run.Values{}
		for _, a := range s {
			if a.span != nil {
				values[a.name] = a.span.at(rng.Float64())
			} else {
				values[a.name] = a.values[rng.IntN(len(a.values))]
			}
		}
		if !slices.ContainsFunc(all, func(earlier run.Values) bool { return maps.Equal(earlier, values) }) {
			all = append(all, values)
		}
		if len(all) == count {
			return all, nil
		}
	}
	return nil, usage.Errorf("--sample %d asks for more than the %d different settings that --vary gives; "+
		"ask for fewer, or leave it out", count, len(all))
}

// label names a setting for people.
func label(values run.Values) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := strings.Join(strings.Fields(values[name]), " ")
		if value == "" || strings.Contains(value, " ") {
			value = strconv.Quote(value)
		}
		parts = append(parts, name+"="+value)
	}
	if parts == nil {
		return "as given"
	}
	return strings.Join(parts, " ")
}

var notInName = regexp.MustCompile(`[^\w.]+`)

const longestFolderName = 48

// folderName begins with the setting's number, so that names differ however alike the rest is.
func folderName(index, count int, values run.Values) string {
	name := fmt.Sprintf("%0*d-%s", len(strconv.Itoa(count)), index+1, notInName.ReplaceAllString(label(values), "-"))
	return strings.TrimRight(name[:min(len(name), longestFolderName)], "-.")
}
