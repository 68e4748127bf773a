package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/testkit"
)

const smallTraining = " --model guesses --data rows.jsonl --steps 2 --batch 2 --eval-limit 2"

// baselines has a quick use of each command that takes options. CHAT stands for a chat server's URL.
var baselines = map[string]string{
	"train":      "train --out r" + smallTraining,
	"doctor":     "doctor" + smallTraining,
	"eval":       "eval --model guesses --data rows.jsonl --limit 4",
	"ask":        "ask Q --model guesses",
	"serve":      "serve --model guesses --port 0 --a2a",
	"data build": "data build --model guesses --data rows.jsonl --limit 6",
	"data show":  "data show --data rows.jsonl",
	"compare":    "compare right wrong --judge --judge-server CHAT",
	"rescore":    "rescore stored",
	"export":     "export stored --out exported",
	"worker":     "worker --port 0 --trust-remote-code",
	"grade":      "grade outputs.jsonl",
	"index":      "index documents --query coffee",
}

// A trial says how to show that an option has an effect. The zero one suits most options.
type trial struct {
	// value replaces the one that follows from the declaration.
	value string
	// line replaces the command's baseline, and with is added to that. Both sides have them.
	line, with string
	// mayFail lets the baseline fail, and the option cause a failure other than wrong usage. Otherwise the baseline
	// must succeed, and the option must be accepted or be said to have no use.
	mayFail bool
	// says is what the command must print with the option, whatever its exit code.
	says string
	// overlaps makes the chat server report whether a second request came before it had answered the first.
	overlaps bool
	// onlyChecked says why scripted parts show no effect. All that is then shown is that a wrong value is refused.
	onlyChecked string
}

const (
	twoStages   = "--algo sft,grpo --sft-steps 2"
	judged      = "--reward accuracy,judge --judge-server CHAT --rubric Brief"
	validated   = "--data many.jsonl --steps 3 --validate-every 2"
	byProgram   = "--agent cmd:./agent.sh"
	callingEcho = "--model calls-echo --config echo.yaml"
)

// trials has the exceptions, under "OPTION", or "OPTION in COMMAND" where one command needs another.
var trials = map[string]trial{
	"algo":       {value: "rloo"},
	"init":       {value: "stored"},
	"epochs":     {with: "--steps 0 --limit 2 --epochs 1"},
	"time":       {value: "1ns", mayFail: true},
	"updates":    {value: "2"},
	"scale":      {value: "std"},
	"discount":   {value: "0.5"},
	"curriculum": {with: "--limit 6 --steps 4"},
	"max-length": {value: "8", with: "--algo sft"},
	"sft-steps":  {with: twoStages},
	"sft-batch":  {with: twoStages},
	"sft-lr":     {with: twoStages},

	"top-p":            {value: "0.5"},
	"epsilon":          {with: "--updates 2"},
	"epsilon-high":     {with: "--updates 2"},
	"save-total-limit": {value: "1"},

	"reward":         {value: "accuracy=2"},
	"metric":         {value: "cmd:./reward.sh"},
	"reward-timeout": {value: "1ms", with: "--reward cmd:./reward.sh", says: "timed out after 1ms"},
	"judge-server":   {value: "CHAT/other", with: judged},
	"judge-key-env":  {value: "SOME_KEY", with: judged},
	"judge-model":    {with: judged},
	"rubric":         {with: judged},

	"teacher":         {value: "other", with: "--algo distill --teacher wise"},
	"teacher in eval": {value: "other", with: "--metric teacher --teacher wise"},
	"reward-weight":   {value: "2", with: "--algo distill --teacher wise"},

	"judge-server in compare":  {value: "CHAT/other"},
	"judge-key-env in compare": {value: "SOME_KEY"},
	"judge-model in compare":   {},
	"rubric in compare":        {},

	"data":           {value: "other.jsonl"},
	"data in ask":    {value: "other.jsonl", with: "--shots 1 --data rows.jsonl"},
	"data in serve":  {value: "other.jsonl", with: "--shots 1 --data rows.jsonl"},
	"split":          {value: "validation", with: "--data splits"},
	"map":            {value: "question=topic"},
	"prompt":         {value: "{topic} {question}"},
	"decimal":        {value: "point", with: "--data decimals.csv --decimal comma", mayFail: true},
	"encoding":       {value: "windows-1252"},
	"eval-data":      {value: "other.jsonl"},
	"eval-split":     {value: "validation", with: "--data splits"},
	"validate-every": {value: "1", with: validated},
	"validate-limit": {value: "17", with: validated},
	"no-validate":    {with: validated},
	"validate-last":  {with: "--data many.jsonl"},

	"split in eval":              {value: "validation", line: "eval --model guesses --data splits"},
	"eval-split in doctor":       {value: "validation", with: "--data splits --algo sft"},
	"eval-limit in doctor":       {with: "--algo sft"},
	"save-total-limit in doctor": {value: "-1", onlyChecked: "its checkpoints are in a folder that it removes"},
	"discount in doctor":         {value: "2", onlyChecked: "it changes only the advantages"},
	"validate-last in doctor":    {value: "maybe", onlyChecked: "it changes only the time that is forecast"},
	"validate-every in doctor":   {value: "-1", onlyChecked: "it changes only the time that is forecast"},

	"agent":          {value: "cot"},
	"tools":          {value: "calculator"},
	"env":            {value: "py:absent.py:World", says: "--env py:absent.py:World: stat absent.py"},
	"user":           {value: "topic"},
	"user in ask":    {value: "topic", with: `--row '{"topic": "Be curt."}'`},
	"shots":          {with: "--shots 1 --data rows.jsonl"},
	"agents":         {value: "{direct: {system: Be brief.}}"},
	"commands":       {value: "{echo: {run: cat, description: Repeats.}}", with: "--config echo.yaml"},
	"guards":         {value: "[{kind: rule, pattern: Q, verdict: modify}]"},
	"max-turns":      {value: "2", with: callingEcho, mayFail: true},
	"context-budget": {value: "256", with: "--system " + strings.Repeat("long-", 300), mayFail: true},
	"agent-timeout":  {value: "1ms", with: byProgram, mayFail: true},
	"tool-timeout":   {value: "1ns", with: callingEcho + " --max-turns 2", mayFail: true},
	"pass-env":       {value: "SOME_KEY", with: byProgram},

	"trust-run":               {with: "--init foreign", mayFail: true},
	"trust-run in eval":       {with: "foreign", mayFail: true},
	"trust-run in ask":        {with: "--run foreign", mayFail: true},
	"trust-run in serve":      {with: "foreign", mayFail: true},
	"trust-run in data build": {line: "data build --from-run foreign", mayFail: true},
	"pass-env in compare":     {value: "SOME_KEY", with: "--reward cmd:./reward.sh"},
	"pass-env in rescore":     {value: "SOME_KEY", with: "--reward cmd:./reward.sh"},

	"model":   {value: "learns"},
	"models":  {value: "{outside: {server: CHAT/other}}", with: "--config outside.yaml"},
	"timeout": {value: "-1s", onlyChecked: "a stalled worker is noticed only at a heartbeat, seconds later"},
	"python":  {value: "./other-python"},

	"trust-remote-code in worker": {says: "give rltool worker --trust-remote-code"},
	"models in compare": {
		value: "{outside: {server: CHAT/other}}",
		line:  "compare right wrong --judge --judge-model outside --models '{outside: {server: CHAT}}'",
	},
	"models in rescore": {
		value: "{outside: {server: CHAT/other}}",
		with:  "--reward judge --rubric Brief --judge-model outside --models '{outside: {server: CHAT}}'",
	},
	"python in rescore": {value: "./other-python", with: "--reward py:pay.py:pay", mayFail: true},
	"python in grade":   {value: "./other-python", line: "grade symbolic.jsonl", mayFail: true},
	"python in compare": {value: "./other-python", line: "compare symbolic wrong", mayFail: true},
	"python in index":   {value: "./other-python", with: "--embed", mayFail: true},

	"server":      {value: "vllm"},
	"key-env":     {value: "SOME_KEY", with: "--server CHAT"},
	"server-args": {value: "--max-model-len 999", with: "--server vllm"},
	"concurrency": {with: "--config outside.yaml --concurrency 1", overlaps: true},
	"fsdp":        {with: "--nproc 2 --server vllm"},
	"learner":     {value: "LEARNER"},

	"key-env in train":       {value: "SOME_KEY", with: "--server CHAT", mayFail: true},
	"concurrency in ask":     {},
	"concurrency in compare": {with: "--concurrency 1", overlaps: true},
	"concurrency in doctor":  {with: "--server CHAT --concurrency 1", overlaps: true},
	"fsdp in worker":         {with: "--nproc 2"},
	"out in doctor":          {value: "documents/new"},
	"report":                 {value: "tensorboard"},
}

// commandsUnder returns all commands below one, by their whole names.
func commandsUnder(parent *cobra.Command) map[string]*cobra.Command {
	commands := map[string]*cobra.Command{}
	for _, cmd := range parent.Commands() {
		commands[strings.TrimPrefix(cmd.CommandPath(), "rltool ")] = cmd
		maps.Copy(commands, commandsUnder(cmd))
	}
	return commands
}

func TestNoCommandTakesAnOptionAndIgnoresIt(t *testing.T) {
	lab := newLaboratory(t)
	for _, command := range slices.Sorted(maps.Keys(commandsUnder(rootCommand()))) {
		for _, option := range config.All {
			if !option.TakenBy(command) {
				continue
			}
			t.Run(command+"/"+option.Name, func(t *testing.T) {
				if fault := lab.try(t, command, option); fault != "" {
					t.Error(fault)
				}
			})
		}
	}
}

// The idle option sets the field Rubric under another name. So it is stored and digested, and without a judge
// nothing reads it or knows to refuse it.
func TestAnOptionThatNothingReadsIsCaught(t *testing.T) {
	lab := newLaboratory(t)
	idle := config.Option{Name: "ru-bric", Help: "nothing", Roles: config.Identity}
	idle.Commands = slices.DeleteFunc(slices.Sorted(maps.Keys(baselines)), func(command string) bool {
		return command == "compare" // whose baseline has a judge
	})
	declared := config.All
	config.All = append(slices.Clone(declared), idle)
	defer func() { config.All = declared }()
	for _, command := range idle.Commands {
		contains(t, lab.try(t, command, idle), command+" takes --ru-bric and ignores it")
	}
}

func TestOptionsAndTrialsNameRealCommands(t *testing.T) {
	commands := commandsUnder(rootCommand())
	var known []string
	for _, option := range config.All {
		known = append(known, option.Name)
		for _, name := range slices.Concat(option.Commands, slices.Collect(maps.Keys(option.Variants))) {
			if commands[name] == nil || !option.TakenBy(name) {
				t.Errorf("--%s names %q, which is no command that takes it", option.Name, name)
			}
		}
		for name, cmd := range commands {
			if !option.TakenBy(name) {
				continue
			}
			known = append(known, option.Name+" in "+name)
			if cmd.Flags().Lookup(option.Name) == nil {
				t.Errorf("%s lacks --%s; call optionFlags(cmd, %[1]q) where it is made", name, option.Name)
			}
		}
	}
	for key := range trials {
		if !slices.Contains(known, key) {
			t.Errorf("no command takes the option of trials[%q]; remove it", key)
		}
	}
}

// A laboratory is a project with all that the trials name, and the baselines that have been observed in it.
type laboratory struct {
	observer
	observed map[string]observation
	// The chat server holds the first of its requests for as long as patience, or until another comes.
	requests, patience atomic.Int64
}

// try returns what is wrong with an option of a command, or "".
func (l *laboratory) try(t *testing.T, command string, option config.Option) string {
	key := option.Name + " in " + command
	how, special := trials[key]
	if !special {
		how = trials[option.Name]
	}
	if baselines[command] == "" {
		return fmt.Sprintf("add a quick use of %q to baselines", command)
	}
	line := cmp.Or(how.line, baselines[command]) + " " + how.with
	value := cmp.Or(how.value, l.otherValue(line, option))
	if value == "" {
		return fmt.Sprintf("no value follows from the declaration; add one as trials[%q]", option.Name)
	}
	observe := func(line string, patience time.Duration) observation {
		l.requests.Store(0)
		l.patience.Store(0)
		if how.overlaps {
			l.patience.Store(int64(patience))
		}
		return l.observe(t, line)
	}
	without, known := l.observed[line]
	if !known { // A difference from a baseline means nothing unless that is equal to itself.
		without = observe(line, 50*time.Millisecond)
		if noise := without.difference(observe(line, 50*time.Millisecond)); noise != "" {
			return fmt.Sprintf("two runs of rltool %s differ; if harmless, add it to noises:\n%.600s", line, noise)
		}
		l.observed[line] = without
	}
	if without.code != 0 && !how.mayFail {
		return fmt.Sprintf("rltool %s fails; mend trials[%q]:\n%s", line, key, without.printed)
	}
	line += " " + shellquote.Join("--"+option.Name+"="+value)
	with := observe(line, 30*time.Second)
	difference := without.difference(with)
	t.Logf("rltool %.200s\nexits with %d and %d, and differs in %.200s", line, without.code, with.code, difference)
	accepted := with.code == 0 || how.mayFail && (with.code == exitFailed || with.code == without.code)
	calledUseless := regexp.MustCompile("--" + option.Name + " .*leave it out").MatchString(with.printed)
	switch {
	case difference == "":
		return fmt.Sprintf("%s takes --%s and ignores it in: rltool %s\nUse it, or refuse or note it as in unused.go. "+
			"If it needs another value or other flags, add trials[%q].", command, option.Name, line, key)
	case !strings.Contains(with.printed, how.says):
		return fmt.Sprintf("rltool %s does not say %q:\n%s", line, how.says, with.printed)
	case how.onlyChecked != "" && with.code != exitUsage:
		return fmt.Sprintf("rltool %s is not refused:\n%s", line, with.printed)
	case how.onlyChecked == "" && how.says == "" && !accepted && !calledUseless:
		return fmt.Sprintf("rltool %s fails, which shows no effect; "+
			"add a value that works, or the flags that it needs, as trials[%q]:\n%s", line, key, with.printed)
	}
	return ""
}

// otherValue returns a value that suits the option's declaration, and is not the one that it has in a command line.
func (l *laboratory) otherValue(line string, option config.Option) string {
	cmd, flags, _ := rootCommand().Find(l.arguments(line))
	_ = cmd.ParseFlags(flags) // the baseline's run reports a wrong flag
	current := cmd.Flags().Lookup(option.Name).Value.String()
	for _, choice := range slices.Backward(option.Choices) {
		if choice != current {
			return choice
		}
	}
	switch option.Value(&config.Options{}).(type) {
	case bool:
		return fmt.Sprint(current != "true")
	case int, uint64:
		number := testkit.Must(strconv.Atoi(current))
		if number == option.Range.Most && number != 0 {
			return fmt.Sprint(number - 1)
		}
		return fmt.Sprint(max(number+1, 3, option.Range.Least)) // 0 often stands for 1 or 2
	case float64:
		return fmt.Sprint(testkit.Must(strconv.ParseFloat(current, 64)) + 0.5)
	case time.Duration:
		return fmt.Sprint(testkit.Must(time.ParseDuration(current)) + time.Hour)
	case string, []string:
		return "other"
	}
	return ""
}

func newLaboratory(t *testing.T) *laboratory {
	withScriptedWorker(t)
	testkit.EnginesOnPath(t)
	l := &laboratory{observed: map[string]observation{}}
	l.record = filepath.Join(t.TempDir(), "record")
	t.Setenv(testkit.RecordVariable, l.record)
	t.Setenv("SOME_KEY", "some-secret")
	t.Setenv("RLTOOL_WORKER_TOKEN", workerToken)
	t.Setenv("SCRIPTED_REAL_PYTHON", testkit.Must(filepath.Abs("failing-python")))
	l.urls = map[string]string{"CHAT": l.chatServer(t), "LEARNER": inBackground(t, "worker", "--port", "0")}
	writeTrialFiles(t, l.urls["CHAT"])

	rltool(t, 0, "train --out stored"+smallTraining)
	rltool(t, 0, "train --out foreign --pass-env SOME_KEY"+smallTraining)
	replaceIn(t, "foreign/run.json", `"signature": "`, `"signature": "0`)
	rltool(t, 0, "eval --model guesses --data rows.jsonl --limit 12 --out right")
	rltool(t, 0, "eval --model never-right --data rows.jsonl --limit 12 --out wrong")
	// Only Python can grade these replies, and compare grades again what another release has stored.
	rltool(t, 0, "eval --model never-right --data rows.jsonl --limit 4 --out symbolic")
	replaceIn(t, "symbolic/eval.json", `"rltool": "`, `"rltool": "0`)
	symbolic := strings.NewReplacer("#### 8", `#### \\sqrt{8}`, `"gold":"7"`, `"gold":"2\\sqrt{2}"`)
	write(t, "symbolic/episodes.jsonl", symbolic.Replace(read("symbolic/episodes.jsonl")))
	l.keepInputs()
	return l
}

// chatServer answers as a model and as a judge, under any path.
func (l *laboratory) chatServer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body) // a client that has run out of time leaves early
		testkit.Record("server was asked %s with %q: %s", r.URL, r.Header.Get("Authorization"), request)
		switch {
		case strings.HasSuffix(r.URL.Path, "/v1/models"):
			fmt.Fprint(w, `{"data": [{"id": "guesses"}]}`)
		case strings.HasSuffix(r.URL.Path, "/v1/chat/completions"):
			if !strings.Contains(string(request), `"Hello"`) { // with which doctor greets it, alone
				l.awaitCompany()
			}
			_, body := testkit.Say("{\"scores\": [7]}\nWinner: tie\n#### 7")
			fmt.Fprint(w, body)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (l *laboratory) awaitCompany() {
	if l.requests.Add(1) > 1 {
		return
	}
	for end := time.Now().Add(time.Duration(l.patience.Load())); time.Now().Before(end); time.Sleep(time.Millisecond) {
		if l.requests.Load() > 1 {
			testkit.Record("server had two requests at once")
			return
		}
	}
}

func writeTrialFiles(t *testing.T, chatURL string) {
	rows := func(count int, format string) string {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, format+"\n", i, strings.Repeat("!", i%8))
		}
		return text.String()
	}
	const rest = `%d%s", "topic": "T%[1]d", "answer": "7"}`
	for name, content := range map[string]string{
		"rows.jsonl":              rows(30, `{"question": "Qé`+rest),
		"many.jsonl":              rows(250, `{"question": "Q`+rest),
		"other.jsonl":             rows(30, `{"question": "Other`+rest),
		"splits/train.jsonl":      rows(6, `{"question": "Train`+rest),
		"splits/validation.jsonl": rows(6, `{"question": "Validation`+rest),
		"splits/test.jsonl":       rows(6, `{"question": "Test`+rest),
		"decimals.csv":            "question,answer\n" + rows(30, `Q%d%s,"7.000"`),
		"outputs.jsonl":           `{"output": "#### 8", "gold": "é"}`,
		"symbolic.jsonl":          `{"output": "#### \\sqrt{8}", "gold": "2\\sqrt{2}"}`,
		"documents/menu.md":       "The café has coffee.",
		"pay.py":                  "",
		"echo.yaml":               "tools: echo\ncommands: {echo: {run: cat, description: Echoes.}}",
		"outside.yaml": "agent: helped\n" +
			"agents: {helped: {pattern: reflect, adviser: critic}, critic: {model: outside}}\n" +
			"models: {outside: {server: " + chatURL + "}}",
	} {
		writeUnder(t, name, content)
	}
	writeProgram(t, "failing-python", "exit 3")
	writeProgram(t, "agent.sh", `echo "agent has $SOME_KEY" >> "$SCRIPTED_RECORD"`+"\nsleep 0.02\necho 7")
	writeProgram(t, "reward.sh", `echo "reward has $SOME_KEY" >> "$SCRIPTED_RECORD"
while read -r group; do
	sleep 0.02
	echo "{\"scores\": [$(printf %s "$group" | grep -o '"output"' | sed 's/.*/1/' | paste -s -d , -)]}"
done`)
	if err := os.Symlink(testkit.Must(os.Executable()), "other-python"); err != nil {
		t.Fatal(err)
	}
}
