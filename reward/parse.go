package reward

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

// Options are what the named rewards need to know.
type Options struct {
	// MaxTokens is the length at which the length reward reaches 0.
	MaxTokens int
	// Python names an existing environment, and Progress hears if one has to be built.
	Python   string
	Progress io.Writer
	// Timeout bounds a program's work on one group. Zero means a minute.
	Timeout time.Duration
	// Benchmarks are for the grader.
	Benchmarks map[string]BenchmarkGrader
	// Judge is the model that scores by Rubric.
	Judge  rollout.Policy
	Rubric string
	// OpenRater finds the reward model of a name, and starts no process. Teacher is that of --teacher, if any.
	OpenRater func(name string) (Rater, error)
	Teacher   Teacher
	// A program inherits no variable that looks like a secret, unless PassEnv names it, and none that KeyEnvs names.
	PassEnv, KeyEnvs []string
}

func (o Options) secrets() secret.Filter { return secret.Filter{Pass: o.PassEnv, Keys: o.KeyEnvs} }

func (o Options) status(status string) { fmt.Fprintln(cmp.Or(o.Progress, io.Discard), status) }

var (
	kindName  = regexp.MustCompile(`^\s*(` + strings.Join(Kinds(), "|") + `)\s*($|[:=])`)
	otherItem = regexp.MustCompile(`^\s*[a-z]{3,}=[\d.]+$`)
	weighted  = regexp.MustCompile(`^(?s)(.*)=\s*([-+]?[\d.]+(?:e[-+]?\d+)?)$`)
)

// Parse reads a list such as "accuracy=1,py:my.py:fn=0.5". A weight that is left out is 1.
// It starts no process. The mix is to be closed after use.
func Parse(list string, options Options) (Mix, error) {
	var mix Mix
	for _, item := range splitItems(list) {
		part, err := parsePart(strings.TrimSpace(item), options)
		if err != nil {
			return nil, err
		}
		for name, n := part.Name, 2; slices.ContainsFunc(mix, func(p Part) bool { return p.Name == part.Name }); n++ {
			part.Name = fmt.Sprint(name, n)
		}
		mix = append(mix, part)
	}
	if !slices.ContainsFunc(mix, func(p Part) bool { return p.Weight != 0 }) {
		return nil, usage.Errorf("every weight in --reward %s is 0, so nothing could be learned", list)
	}
	return mix, nil
}

// Items returns those of a list that are of these kinds, such as "py" or "judge". It reads no file.
func Items(list string, kinds ...string) []string {
	return slices.DeleteFunc(splitItems(list), func(item string) bool {
		found := kindName.FindStringSubmatch(item)
		return found == nil || !slices.Contains(kinds, found[1])
	})
}

// splitItems splits at commas, except those inside a pattern or a command line.
func splitItems(list string) (items []string) {
	for piece := range strings.SplitSeq(list, ",") {
		last := len(items) - 1
		if last >= 0 && (strings.Contains(items[last], "format:") || strings.Contains(items[last], "cmd:")) &&
			!kindName.MatchString(piece) && !otherItem.MatchString(piece) {
			items[last] += "," + piece
		} else {
			items = append(items, piece)
		}
	}
	return items
}

// CutWeight parts one reward of a list from the number that ends it, which is "" if there is none.
func CutWeight(item string) (spelling, weight string) {
	item = strings.TrimSpace(item)
	if found := weighted.FindStringSubmatch(item); found != nil {
		return strings.TrimSpace(found[1]), found[2]
	}
	return item, ""
}

func parsePart(item string, options Options) (Part, error) {
	spec, weight := item, "1"
	if found := weighted.FindStringSubmatch(item); found != nil {
		spec, weight = found[1], found[2]
	} else if name, rest, ok := strings.Cut(item, "="); ok && !strings.Contains(name, ":") {
		spec, weight = name, rest
	}
	name, argument, _ := strings.Cut(strings.TrimSpace(spec), ":")
	i := slices.IndexFunc(kinds, func(k kind) bool { return k.name == name })
	if i < 0 {
		return Part{}, usage.Unknown("reward", name, Forms()...)
	}
	part, err := kinds[i].part(argument, options)
	if err != nil {
		return Part{}, err
	}
	part.Weight, err = strconv.ParseFloat(weight, 64)
	// A user's own reward may be a penalty. One of these would put wrong answers first.
	if err != nil || math.IsNaN(part.Weight) || math.IsInf(part.Weight, 0) || part.Weight < 0 && part.NeedsGold() {
		return Part{}, usage.Errorf("the weight %q of reward %s must be a number, 0 or more", weight, part.Name)
	}
	return part, nil
}
