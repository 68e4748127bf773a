package dataset

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// An edition is what one version of the rules recognises in a row. A run keeps the edition that it began with,
// so one that has been released never changes.
//
// Names are as plainName gives them, the likeliest first. A dot reaches into an object.
type edition struct {
	questionNames, goldNames, solutionNames []string
	// The first of these that a row has stands before its question: SVAMP's body, a reading task's passage.
	leadNames []string
	// pairNames are those of a chosen and a rejected reply.
	pairNames [][2]string
	roles     map[string]string

	// forWorlds is [Options.ForWorlds], under which the rules are a copy of their edition's.
	forWorlds bool

	// The first edition has nothing of what follows.

	// spareGoldNames serve where nothing else holds an answer.
	spareGoldNames []string
	// questionFields hold the question within an object.
	questionFields []string
	// Every column with one of these names is shown, before the question or after it.
	beforeNames, afterNames []string
	optionNames             []string
	// optionColumn matches a column that holds one option: its prefix, and its letter or number.
	optionColumn *regexp.Regexp
	mediaColumn  *regexp.Regexp
	// acceptedNames list further right answers, and verdictNames say whether a row's reply is good.
	acceptedNames, verdictNames []string
	// loneRejectedNames hold a reply that is worse than the row's own.
	loneRejectedNames []string
	toolNames         []string
	prefillNames      []string
	// reasoningNames are columns, or fields of a message.
	reasoningNames []string
	// A message is not taught if one of these fields is 0 or false.
	weightFields []string
	// oneCallField is where a message has its call, in OpenAI's format from before tool_calls.
	oneCallField string

	// everyRow finds the columns in all rows, and not in the first alone.
	everyRow bool
	// richGolds reads lists of answers, units in brackets, and the answer after a reply's reasoning.
	richGolds bool
	// richPairs reads transcripts and single messages, and leaves out a broken pair.
	richPairs bool
	// spelledMessages reads a conversation that a cell spells out as text.
	spelledMessages bool
	// prefills takes a reply at the end of a prompt for the start of the model's own.
	prefills bool
}

var firstEdition = edition{
	questionNames: strings.Fields(`question problem prompt messages conversations conversation instruction query
		squestion questiontext questions input q task 问题 题目 题干 提问 問題 題目 frage aufgabe`),
	goldNames: strings.Fields(`finalanswer groundtruth rewardmodel.groundtruth gold goldanswer correctanswer
		expectedanswer answer answers answerkey target label lsolutions expected result
		答案 标准答案 正确答案 参考答案 antwort ergebnis`),
	solutionNames: strings.Fields("solution completion output response 解答 回答 解析 lösung"),
	leadNames:     strings.Fields("body context passage"),
	pairNames:     [][2]string{{"chosen", "rejected"}},
	roles: map[string]string{
		"system": "system", "developer": "system",
		"user": "user", "human": "user",
		"assistant": "assistant", "gpt": "assistant", "model": "assistant", "bot": "assistant",
		"functioncall": "assistant",
		"tool":         "tool", "function": "tool", "observation": "tool",
	},
}

var secondEdition = func() edition {
	e := firstEdition
	e.questionNames = slices.Concat(e.questionNames, strings.Fields("questionstem sqlprompt inputs ctx goal sentence"))
	e.questionFields = strings.Fields("messages stem text")
	e.beforeNames = strings.Fields(`instruction instructions activitylabel background body context contexts passage
		passages article story paragraph paragraphs document documents premise pretext tabletitle table tables posttext
		schema dbschema sqlschema databaseschema tableschema sqlcontext 背景 材料 文章 表格 kontext tabelle`)
	e.afterNames = strings.Fields("input inputs hypothesis 输入")
	e.optionNames = strings.Fields("choices options question.choices answerchoices answeroptions endings 选项 optionen")
	e.optionColumn = regexp.MustCompile(`^(option|opt|op|choice|ending|选项|answer|ans|sol|)([a-z]|\d\d?)$`)
	e.mediaColumn = regexp.MustCompile(`^(decoded|question|input)?(image|img|picture|photo|audio|video|图片)s?` +
		`(url|path|file|filename|bytes|base64)?s?\d*$`)

	e.acceptedNames = strings.Fields(`accepted acceptedanswers acceptableanswers answeraliases aliases
		alternativeanswers possibleanswers goldenanswers correctanswers`)
	e.spareGoldNames = slices.Concat(e.acceptedNames, strings.Fields(`answersspans correct correctoption correctchoice
		cop answeridx answerindex correctindex goldindex goldlabel targets sql`))
	e.verdictNames = strings.Fields("ktotag label iscorrect correct desirable isgood thumbsup weight")

	e.pairNames = slices.Concat(e.pairNames, [][2]string{
		{"preferredoutput", "nonpreferredoutput"}, {"chosenresponse", "rejectedresponse"},
		{"responsechosen", "responserejected"}, {"chosenmessages", "rejectedmessages"}, {"responsej", "responsek"},
	})
	e.loneRejectedNames = strings.Fields("rejectedresponse rejectedmessages")
	e.toolNames = strings.Fields("tools functions input.tools")
	e.prefillNames = strings.Fields("prefill assistantprefill")
	e.reasoningNames = strings.Fields("reasoning_content reasoning thinking")
	e.oneCallField = "function_call"
	e.weightFields = strings.Fields("weight loss loss_mask step_loss_mask train training")
	e.roles = maps.Clone(e.roles)
	maps.Copy(e.roles, map[string]string{
		"toolcall": "assistant", "toolresponse": "tool", "functionresponse": "tool", "ipython": "tool",
	})
	e.everyRow = true
	e.richGolds = true
	e.richPairs = true
	e.spelledMessages = true
	e.prefills = true
	return e
}()

var editions = map[int]*edition{FirstRules: &firstEdition, LatestRules: &secondEdition}
