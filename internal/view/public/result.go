package public

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/run"
)

// resultFigures are the fields that hold several figures, or name one.
// A field of one number or truth value is public too.
var resultFigures = []string{
	"metric", "test", "ci95", "causes", "a", "b", "accuracy", "reward", "rewards", "loss", "margin",
}

// Result returns a run's result with only its public fields. T is the type of result.json.
func Result[T any](result T) (shared T) {
	kept := map[string]any{}
	for name, value := range run.JSONFields(result) {
		var data string
		var texts []string
		var signs []eval.Sign
		switch {
		case isFigure(value), slices.Contains(resultFigures, name):
			kept[name] = value
		case (name == "data" || name == "eval_data") && json.Unmarshal(value, &data) == nil:
			kept[name] = Data(data)
		case name == "notices" && json.Unmarshal(value, &texts) == nil:
			kept[name] = notices(texts)
		case name == "gaming" && json.Unmarshal(value, &signs) == nil:
			kept[name] = Signs(signs)
		}
	}
	text, _ := json.Marshal(kept) // it was read from JSON, and from a T
	_ = json.Unmarshal(text, &shared)
	return shared
}

// Signs returns the signs of a gamed reward without their episodes, which quote the data.
func Signs(signs []eval.Sign) (shared []eval.Sign) {
	for _, sign := range signs {
		shared = append(shared, eval.Sign{Kind: sign.Kind, Before: sign.Before, After: sign.After})
	}
	return shared
}

func isFigure(value json.RawMessage) bool {
	return json.Unmarshal(value, new(float64)) == nil || json.Unmarshal(value, new(bool)) == nil
}

// publicWord is a plain word, a number, a flag's or a data file's name, or a checkpoint, with its punctuation.
var publicWord = regexp.MustCompile(
	`^\(?([\pL\d'-]+|-?\d+\.\d+|[\pL\d_-]+\.(jsonl?|ndjson|parquet|[ct]sv|xlsx|txt)|checkpoints/step-\d+)%?\)?[,.;:]?$`)

func isPlainWords(text string) bool {
	isPrivate := func(word string) bool { return !publicWord.MatchString(word) }
	return !slices.ContainsFunc(strings.Split(text, " "), isPrivate)
}

// notices keeps those in plain words, which say how far the scores can be trusted.
// One with a path, an address or a quotation is cut to the statement before its colon, or else only counted.
func notices(all []string) (shared []string) {
	withheld := 0
	for _, notice := range all {
		statement, _, _ := strings.Cut(notice, ": ")
		switch {
		case isPlainWords(notice):
			shared = append(shared, notice)
		case isPlainWords(statement) && strings.Contains(statement, " "):
			shared = append(shared, statement)
		case strings.HasPrefix(notice, "overlap: "): // its example's id may be anything, and the fact must not be lost
			shared = append(shared, "some of the problems to hold out are also trained on")
		default:
			withheld++
		}
	}
	if withheld > 0 {
		const note = "%d of the run's notes may name its files or servers, and can be read only in its result.json"
		shared = append(shared, fmt.Sprintf(note, withheld))
	}
	return shared
}
