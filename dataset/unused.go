package dataset

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// These describe a problem or restate its answer, and are no part of what it asks.
	metadataNames = strings.Fields(`id uid uuid qid pid idx ind index iindex no nr number unnamed0 indexlevel0 hash
		source src dataset datasource origin split subset config version license url author date year createdat
		timestamp category subcategory subject subjectname topic topicname domain tags type task taskname ability skill
		level difficulty grade language lang locale meta metadata metainfo extrainfo info model generator score rating
		questionconcept questionsource rownum columnnum tableforpd ctxa ctxb groupnums lalignments
		querytoks querytoksnovalue questiontoks paralleltoolcalls
		equation equations lequations formula answerindex answeridx answerstart
		编号 序号 来源 类别 类型 难度 年级 kategorie thema quelle`)
	metadataPattern = regexp.MustCompile(
		`(?i:[_ -](id|type|category|source|level|scores?|rating|model)|^score_.*)$|[a-z]I[Dd]$`)
	// These may give the answer away, so nobody is advised to show them.
	revealingPattern = regexp.MustCompile(
		`answer|solution|explan|rationale|reason|support|evidence|equation|formula|^exp$|^cot|^fact\d+$|解析|lösung`)
)

func isMetadata(name string) bool {
	if plainName(name) == "dbid" { // it stands for a schema that the model does not get
		return false
	}
	return slices.Contains(metadataNames, plainName(name)) || metadataPattern.MatchString(name)
}

func isRevealing(name string) bool { return revealingPattern.MatchString(plainName(name)) }

// unusedColumns returns the columns that hold something, have no role, and are not known to be metadata.
func (l *layout) unusedColumns(sample Columns) (unused []string) {
	paths := slices.Concat(l.shown, l.tests.names(), []string{
		l.gold, l.solution, l.rejected, l.accepted, l.verdict, l.prefill, l.reasoning,
		l.id, l.system, l.tools, "tools",
	})
	if l.options.shown {
		paths = append(paths, l.options.columns...)
	}
	turns, _ := valueAt(sample, l.history).([]any)
	historyHasPairs := len(turns) > 0 && len(fieldsOf(turns[0])) == 2 && notObject(turns[0])
	if historyHasPairs {
		paths = append(paths, l.history)
	}
	hasPlaceholder := func(name string) bool { return placeholder.MatchString(cellText(valueAt(sample, name))) }
	if slices.ContainsFunc(l.shown, hasPlaceholder) {
		paths = append(paths, l.placeholders)
	}
	if findAny(sample, "context", "passage") != "" { // then it is the title of the passage's source
		paths = append(paths, "title")
	}
	if l.chat && l.rejected != "" { // UltraFeedback repeats the chosen conversation
		paths = append(paths, "messages")
	}
	used := map[string]bool{}
	for _, path := range paths {
		if path != "" {
			used[columnOf(sample, path)] = true
		}
	}
	for _, column := range sample {
		if slices.Contains(l.media, column.Name) && !holdsMedia(column.Value) {
			continue
		}
		if !used[column.Name] && !isEmpty(column.Value) && !isMetadata(column.Name) {
			unused = append(unused, column.Name)
		}
	}
	return unused
}

var mayRepeat = regexp.MustCompile(`ques|problem|prompt|instruction|query|input|text|passage|body|table|schema`)

// Text that is shorter than this may be found in a question by chance.
const minRepeatLength = 12

// repeatsPrompt reports whether the model sees a column's text anyway, in every problem that has it.
func repeatsPrompt(name string, problems []Problem) bool {
	repeats := false
	for _, p := range problems {
		value := p.Columns.Get(name)
		if isEmpty(value) {
			continue
		}
		text := fillPlaceholders(cellText(value), cellText(valueAt(p.Columns, "numbers")))
		if text == "" || !strings.Contains(p.Question, text) {
			return false
		}
		repeats = repeats || len(text) >= minRepeatLength || text == p.Question
	}
	return repeats
}

// reportUnused names the columns that the model does not get.
func (r *fileReader) reportUnused(sample Columns) {
	var plain, revealing []string
	for _, name := range r.layout.unusedColumns(sample) {
		if mayRepeat.MatchString(plainName(name)) && repeatsPrompt(name, r.problems) {
			continue
		}
		r.unused = append(r.unused, name)
		switch {
		case slices.Contains(r.layout.media, name):
			r.notice("unused columns: %q. The model is given no images, audio or video", name)
		case isRevealing(name):
			revealing = append(revealing, name)
		default:
			plain = append(plain, name)
		}
	}
	if plain != nil {
		r.notice("unused columns: %s. Rewards get them, and the model does not; %s",
			quoted(plain, 20), r.layout.howToShow(plain[0]))
	}
	if revealing != nil {
		r.notice("unused columns: %s. They may give the answer away, so the model does not see them; "+
			"to teach one as the reply in SFT, use --map solution=COLUMN", quoted(revealing, 20))
	}
	for _, name := range r.layout.template.columns() {
		if isRevealing(name) && !r.layout.options.has(sample, name) {
			r.notice("--prompt shows the column %q, which may give the answer away", name)
		}
	}
}

func (l *layout) howToShow(name string) string {
	if l.template != nil {
		return fmt.Sprintf("if it should, add to --prompt, as in {%s}", name)
	}
	columns := l.shown
	if l.options.appended {
		columns = slices.Concat(columns, l.options.columns)
	}
	shown := strings.Join(columns, `}\n{`)
	return fmt.Sprintf(`if it should, use a template such as --prompt '{%s}\n{%s}'`, shown, name)
}
