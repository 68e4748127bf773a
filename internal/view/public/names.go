package public

import (
	"os"
	"regexp"
	"strings"

	"github.com/rltool/rltool/internal/agents/openenv"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/reward"
)

var hubName = regexp.MustCompile(`^(\w[\w.-]*/)?\w[\w.-]*$`)

// OnHub reports whether a model is named as on the Hugging Face Hub, and is no folder.
func OnHub(model string) bool {
	_, err := os.Stat(model)
	return err != nil && hubName.MatchString(model)
}

// Model returns a model's name on the Hub, or its folder's own name.
func Model(model string) string {
	if OnHub(model) {
		return model
	}
	return baseName(model)
}

// teacherName is [Model], but says of a server only that it is one.
func teacherName(teacher string) string {
	if strings.Contains(teacher, "://") {
		return "a server"
	}
	return Model(teacher)
}

// Data returns what --data names without the path to it: a benchmark, a set on the Hub, or a file's own name.
func Data(data string) string {
	if name := catalog.Standard().Benchmark(data).Name; name != "" {
		return name
	}
	if strings.HasPrefix(data, "hf:") {
		return data
	}
	return baseName(data)
}

// baseName knows both separators, since a run may come from another system.
func baseName(path string) string {
	path = strings.TrimRight(path, `/\`)
	return path[strings.LastIndexAny(path, `/\`)+1:]
}

// kindOf drops the argument of an item such as "cmd:PROGRAM".
func kindOf(item string) string {
	kind, _, _ := strings.Cut(item, ":")
	return kind
}

// envKind says only what kind of environment an --env is.
func envKind(env string) string {
	if openenv.IsURL(env) {
		return "openenv"
	}
	return kindOf(env)
}

var (
	// rewardKind matches the start of a part, with an argument that is public.
	rewardKind = regexp.MustCompile(`^(length:\d+|tolerance:[\d.]+%?|judge:group|` +
		strings.Join(reward.Kinds(), "|") + `)\s*($|[:=])`)
	function = regexp.MustCompile(`^py:.*(:[\w.]+)$`)
)

// metricName keeps a plain name, and of a reward that is spelled out what [rewardParts] does.
func metricName(metric string) string {
	if strings.Contains(metric, ":") {
		return rewardParts(metric)
	}
	return metric
}

// rewardParts returns each part's kind and weight, and a Python reward's function, as in "accuracy=1,py:tidy=0.5,cmd".
func rewardParts(list string) string {
	var items []string
	for piece := range strings.SplitSeq(list, ",") {
		if rewardKind.MatchString(strings.TrimSpace(piece)) {
			items = append(items, strings.TrimSpace(piece))
		} else if items != nil { // a pattern or a command line goes on past a comma
			items[len(items)-1] += "," + strings.TrimSpace(piece)
		}
	}
	for i, item := range items {
		name := rewardKind.FindStringSubmatch(strings.Split(item, ",")[0])[1]
		spelling, weight := reward.CutWeight(item)
		if found := function.FindStringSubmatch(spelling); found != nil {
			name += found[1]
		}
		items[i] = strings.TrimSuffix(name+"="+weight, "=")
	}
	return strings.Join(items, ",")
}
