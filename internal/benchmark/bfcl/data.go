package bfcl

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/text"
	"github.com/rltool/rltool/internal/base/usage"
)

const irrelevance = "irrelevance"

var (
	categories = []string{"simple", "multiple", "parallel", "parallel_multiple", irrelevance}
	fileName   = regexp.MustCompile(`^BFCL_v\d+_(` + strings.Join(categories, "|") + `)(?:_python)?\.jsonl?$`)
)

// An entry is a line of a file of questions, or of possible answers.
type entry struct {
	ID          string
	Question    [][]dataset.Message
	Function    json.RawMessage
	GroundTruth json.RawMessage `json:"ground_truth"`
}

// open mixes the categories evenly, so that the first problems are a fair sample of all.
func open(dir string, m mode) (*dataset.Source, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, usage.Errorf("%w; name BFCL's data folder, as in bfcl:DIR", err)
	}
	found := map[string]string{}
	for _, file := range files { // by name, so a later version wins
		if match := fileName.FindStringSubmatch(file.Name()); match != nil {
			found[match[1]] = file.Name()
		}
	}
	var problems []dataset.Problem
	var missing []string
	position := map[string]float64{}
	for _, category := range categories {
		if found[category] == "" {
			missing = append(missing, category)
			continue
		}
		inCategory, err := readCategory(dir, found[category], category, m)
		if err != nil {
			return nil, usage.Errorf("%w", err)
		}
		for i, p := range inCategory {
			position[p.ID] = (float64(i) + 0.5) / float64(len(inCategory))
		}
		problems = append(problems, inCategory...)
	}
	if problems == nil {
		return nil, usage.Errorf("%s has no entries in a file such as BFCL_v4_simple_python.json; "+
			"name the folder bfcl_eval/data of ShishirPatil/gorilla", dir)
	}
	slices.SortStableFunc(problems, func(a, b dataset.Problem) int {
		return cmp.Compare(position[a.ID], position[b.ID])
	})
	splits := map[string][]dataset.Problem{"": problems}
	source := dataset.NewSource("BFCL's questions, functions and possible answers", splits)
	if missing != nil {
		source.Notices = []string{fmt.Sprintf("%s has no file for %s", dir, strings.Join(missing, ", "))}
	}
	return source, nil
}

func readCategory(dir, file, category string, m mode) (problems []dataset.Problem, err error) {
	entries, err := readEntries(filepath.Join(dir, file))
	var answers []entry
	if err == nil && category != irrelevance {
		answers, err = readEntries(filepath.Join(dir, "possible_answer", file))
	}
	if err != nil {
		return nil, err
	}
	truths := map[string]json.RawMessage{}
	for _, answer := range answers {
		truths[answer.ID] = answer.GroundTruth
	}
	for _, e := range entries {
		e.GroundTruth = truths[e.ID]
		if category == irrelevance {
			e.GroundTruth = json.RawMessage("[]")
		}
		p, err := e.problem(m)
		if err != nil {
			return nil, fmt.Errorf("%s, entry %q: %w", filepath.Join(dir, file), e.ID, err)
		}
		p.Category = category
		problems = append(problems, p)
	}
	return problems, nil
}

func readEntries(path string) (entries []entry, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoded, _ := text.NewReader(file, "") // it fails only for an unknown encoding
	decoder := json.NewDecoder(decoded)
	for {
		var e entry
		err := decoder.Decode(&e)
		if errors.Is(err, io.EOF) {
			return entries, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s must hold a JSON object on each line, and entry %d is none of BFCL's: %w",
				path, len(entries)+1, err)
		}
		entries = append(entries, e)
	}
}

const instruction = `These functions can be called:
%s

If any of them serves the request, reply with only the calls, in Python, as in [first(a=1), second(b="x")]. ` +
	`If none does, say so.

Request: %s`

func (e entry) problem(m mode) (dataset.Problem, error) {
	var functions []function
	if err := json.Unmarshal(e.Function, &functions); err != nil || len(e.Question) != 1 || len(e.Question[0]) == 0 {
		malformed := errors.New("it must have one turn of questions, and a list of functions")
		return dataset.Problem{}, errors.Join(malformed, err)
	}
	expected, err := decodeJSON(string(e.GroundTruth))
	if err != nil {
		return dataset.Problem{}, errors.New("possible_answer has no list of calls for it")
	}
	for _, want := range expected {
		if !slices.ContainsFunc(functions, func(f function) bool { return f.Name == want.name }) {
			return dataset.Problem{}, fmt.Errorf("its answer calls %s, which it does not offer", want.name)
		}
	}
	messages := e.Question[0]
	p := dataset.Problem{
		ID:       e.ID,
		Context:  messages[:len(messages)-1],
		Question: messages[len(messages)-1].Content,
		Gold:     jsonText(e.GroundTruth),
		Scene:    json.RawMessage(jsonText(e.Function)),
		Work:     []dataset.Message{demonstration(expected, functions, m)},
	}
	if m == prompted {
		p.Question = fmt.Sprintf(instruction, p.Scene, p.Question)
		return p, nil
	}
	var offers []any
	for _, spec := range tools(p.Scene) {
		offers = append(offers, map[string]any{"type": "function", "function": spec})
	}
	p.Columns = dataset.Columns{{Name: "tools", Value: jsonText(offers)}}
	return p, nil
}
