package reward

import (
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
)

// jsonFields scores matched / (the gold's fields + the reply's extra fields), at its best over the right answers.
//
// A field is a value with nothing inside it, at any depth. It is known by its path, so an array's items go by position.
type jsonFields struct{}

func (jsonFields) match(output string, problem dataset.Problem) (best float64) {
	_, said := readReply(output, problem.Question).readJSON()
	for _, gold := range rightAnswers(problem) {
		if wanted, ok := structuredGold(gold); ok && said != nil {
			matched, all := compareFields(said, wanted)
			best = max(best, float64(matched)/float64(all))
		}
	}
	return best
}

func (jsonFields) checkGold(problem dataset.Problem) error {
	isStructured := func(gold string) bool {
		_, ok := structuredGold(gold)
		return ok
	}
	if !slices.ContainsFunc(rightAnswers(problem), isStructured) {
		return unfitGold(problem, "is no JSON object or array", "json")
	}
	return nil
}

// structuredGold reads any object or array. Its digits are made plain, as a reply's are.
func structuredGold(gold string) (any, bool) {
	value, ok := decodeJSON(plainDigits(gold))
	return value, ok && hasAnyPrefix(strings.TrimSpace(gold), "{", "[")
}

// compareFields counts the fields that match, and all that either side has.
func compareFields(said, wanted any) (matched, all int) {
	saidInside, wantedInside := inside(said), inside(wanted)
	if len(saidInside) == 0 || len(wantedInside) == 0 {
		if sameJSON(said, wanted) {
			return 1, 1
		}
		return 0, max(countFields(said), countFields(wanted))
	}
	for key, value := range wantedInside {
		if other, has := saidInside[key]; has {
			innerMatched, innerAll := compareFields(other, value)
			matched += innerMatched
			all += innerAll
		} else {
			all += countFields(value)
		}
	}
	for key, value := range saidInside {
		if _, has := wantedInside[key]; !has {
			all += countFields(value)
		}
	}
	return matched, all
}

// inside returns an object's values by their names, and an array's by their positions.
func inside(value any) map[any]any {
	values := map[any]any{}
	switch v := value.(type) {
	case map[string]any:
		for name, inner := range v {
			values[name] = inner
		}
	case []any:
		for i, inner := range v {
			values[i] = inner
		}
	}
	return values
}

func countFields(value any) (count int) {
	for _, inner := range inside(value) {
		count += countFields(inner)
	}
	return max(1, count)
}
