package dataset

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The rows of an environment differ from others. They need no question, all their columns are kept for its reset,
// and each has a seed. See [Options.ForWorlds].

// Seeds is the name of the source whose problems are nothing but seeds, for an environment that makes its own.
const Seeds = "seeds"

// Many generators seed their item i with seed+i, so neighbouring seeds would share items.
// The gap is a prime, so that seed%n still takes every value.
const seedGap = 10007

// seeds gives no two splits a seed in common. All are below 2^31.
func seeds() *Source {
	splits := map[string][]Problem{}
	var seed uint64
	for _, split := range []struct {
		name string
		size int
	}{{Test, 1000}, {Validation, 1000}, {Train, 10000}} {
		for range split.size {
			seed += seedGap
			splits[split.name] = append(splits[split.name], OfSeed(seed))
		}
	}
	source := NewSource("each problem is a seed, from which the environment makes it", splits)
	source.Name = Seeds
	return source
}

// OfSeed returns the problem that an environment is to make from a seed alone.
func OfSeed(seed uint64) Problem {
	p := Problem{ID: fmt.Sprint("seed-", seed), Columns: Columns{seedColumn(seed)}}
	p.Stem = &stem{ID: worldFingerprint(p, p.Columns), OfWorld: true}
	return p
}

func seedColumn(seed uint64) Column {
	return Column{Name: "seed", Value: json.Number(strconv.FormatUint(seed, 10))}
}

func worldFingerprint(p Problem, more ...any) Fingerprint {
	text, _ := json.Marshal(append(more, fingerprintOf(p, false))) // the columns were read from JSON's types
	sum := sha256.Sum256(text)
	return Fingerprint(binary.BigEndian.Uint64(sum[:]))
}

// suitedToWorlds returns rules that show the model only what is plainly a prompt.
// A column such as "goal", "context" or "options" may be the state that it has to find out.
func (e edition) suitedToWorlds() *edition {
	e.forWorlds = true
	e.questionNames = strings.Fields("question problem prompt messages conversations conversation instruction")
	e.leadNames = nil
	return &e
}

// noQuestion stands in for the question's column in a row that has none.
var noQuestion = Column{Name: "question", Value: ""}

func isNoQuestion(c Column) bool { return c.Name == noQuestion.Name && c.Value == noQuestion.Value }

// withQuestionColumn lets a row go without a question, unless the user has named its columns.
func (m mapping) withQuestionColumn(row Columns) Columns {
	if !m.forWorlds || m.question != nil || hasQuestion(row, m) {
		return row
	}
	return append(slices.Clip(row), noQuestion)
}

// suitToWorlds gives each problem the whole of its row and a seed. rows has the row of each.
//
// Where rows share a prompt, their other columns tell the problems apart. Rows that are alike in those too get
// different seeds and stay on one side of a split, unless all rows are alike: those only count the episodes.
func (r *fileReader) suitToWorlds(rows []Columns) {
	prompts := map[Fingerprint]int{}
	ids := make([]Fingerprint, len(rows))
	for i, row := range rows {
		p := &r.problems[i]
		p.Columns = slices.DeleteFunc(slices.Clone(row), isNoQuestion)
		r.layout.readWholeEpisode(p, row)
		prompts[fingerprintOf(*p, false)]++
		ids[i] = worldFingerprint(*p, r.layout.stateColumns(p.Columns))
	}
	allAlike := !slices.ContainsFunc(ids, func(id Fingerprint) bool { return id != ids[0] })
	repeats := map[Fingerprint]int{}
	for i, id := range ids {
		p := &r.problems[i]
		own := worldFingerprint(Problem{}, id, repeats[id])
		repeats[id]++
		if isEmpty(p.Columns.Get("seed")) {
			p.Columns = slices.DeleteFunc(p.Columns, func(c Column) bool { return c.Name == "seed" })
			p.Columns = append(p.Columns, seedColumn(uint64(own>>33)))
			if allAlike {
				id = own
			}
		}
		if p.Question == "" || prompts[fingerprintOf(*p, false)] > 1 {
			p.Stem = &stem{ID: id, OfWorld: true}
		}
	}
}

// stateColumns returns those that may decide a row's world: all but its id, its prompt and its replies.
func (l *layout) stateColumns(row Columns) Columns {
	others := append([]string{l.id, l.system, l.solution, l.rejected, l.tools}, l.question...)
	return slices.DeleteFunc(slices.Clone(row), func(c Column) bool { return slices.Contains(others, c.Name) })
}

// readWholeEpisode takes all from the first reply on as the demonstration. In other data a later message of the user
// is the question, and here it is an observation.
func (l *layout) readWholeEpisode(p *Problem, row Columns) {
	if p.Demonstration() == nil || p.Prefill != "" || p.Solution == "" && p.Work == nil {
		return
	}
	isReply := func(m Message) bool { return m.Role == "assistant" }
	if l.solution != "" {
		messages, _ := l.conversation(l.messagesAt(row, l.solution)) // it has been read once
		if first := slices.IndexFunc(messages, isReply); first >= 0 {
			p.Work = messages[first:]
		}
		return
	}
	messages := append(p.Prompt(""), p.Demonstration()...)
	if first := slices.IndexFunc(messages, isReply); first > 0 && messages[first-1].Role == "user" {
		p.Context = append([]Message(nil), messages[:first-1]...)
		p.Question = messages[first-1].Content
		p.Work = messages[first:]
	}
}

// worldRow is an "sft" row that keeps the problem's other columns, from which an environment makes its world again.
func (s Set) worldRow(p Problem) map[string]any {
	row := map[string]any{}
	for _, column := range p.Columns {
		name := plainName(column.Name)
		isReplaced := slices.Contains(secondEdition.solutionNames, name) || name == "prompt"
		if !isReplaced {
			row[column.Name] = column.Value
		}
	}
	row["id"] = p.ID
	row["messages"] = withTools(append(p.Prompt(s.System), p.Demonstration()...))
	if s.Tools != "" {
		row["tools"] = s.Tools
	}
	return row
}
