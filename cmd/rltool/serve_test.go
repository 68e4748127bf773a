package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
)

// inBackground runs a command that serves until the test ends, and returns the URL that it prints.
func inBackground(t *testing.T, args ...string) string {
	ctx, stop := context.WithCancel(t.Context())
	printed, stdout := io.Pipe()
	var stderr strings.Builder
	ended := make(chan int, 1)
	go func() {
		defer stdout.Close()
		ended <- execute(ctx, args, nil, stdout, &stderr)
	}()
	url, err := bufio.NewReader(printed).ReadString('\n')
	if err != nil {
		t.Errorf("rltool %v did not serve:\n%s", args, &stderr)
	}
	t.Cleanup(func() { stop(); <-ended })
	return strings.TrimSpace(url)
}

func TestOpenAIsPythonClientWorksAgainstARealModel(t *testing.T) {
	testkit.NeedPython(t)
	inProject(t)
	t.Setenv("RLTOOL_API_KEY", "a-long-secret")
	url := inBackground(t, "serve", "--port", "0", "--model", "ibm-granite/granite-4.0-350m")
	runPython(t, "-c", `
import sys, openai, pytest
client = openai.OpenAI(base_url=sys.argv[1], api_key="a-long-secret")
ask = dict(model=client.models.list().data[0].id, temperature=0, max_tokens=60)
days = [{"role": "user", "content": "Name the seven days of the week, starting with Monday."}]
whole = client.chat.completions.create(messages=days, stop="Thurs", **ask)
chunks = list(client.chat.completions.create(messages=days, stop=["Thurs"], top_p=0.5, `+
		`stream=True, stream_options={"include_usage": True}, **ask))
text = whole.choices[0].message.content
assert "Wednesday" in text and "Thu" not in text and `+
		`text == "".join(c.choices[0].delta.content or "" for c in chunks[:-1]), text
assert len(chunks) > 5 and chunks[-1].usage == whole.usage and whole.usage.prompt_tokens > 10

city = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
ask["tools"] = [{"type": "function", "function": {"name": "get_weather", `+
		`"description": "Gets a city's weather.", "parameters": city}}]
messages = [{"role": "user", "content": "What is the weather in Oslo?"}]
with client.chat.completions.stream(messages=messages, **ask) as stream:
    choice = stream.get_final_completion().choices[0]
call = choice.message.tool_calls[0]
assert (choice.finish_reason, call.function.name) == ("tool_calls", "get_weather") and "Oslo" in call.function.arguments
messages += [choice.message, {"role": "tool", "tool_call_id": call.id, "content": "17 degrees"}]
assert "17" in client.chat.completions.create(messages=messages, **ask).choices[0].message.content

with pytest.raises(openai.NotFoundError):
    client.chat.completions.create(model="other", messages=days)
with pytest.raises(openai.AuthenticationError):
    client.with_options(api_key="guess").models.list()
`, url)
}

func TestAskWithoutAQuestionKeepsAConversation(t *testing.T) {
	url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		return testkit.Say(strings.Repeat("m", len(r.Messages)) + " \x1b" + r.Last())
	})
	var stdout strings.Builder
	typed := strings.NewReader("one\n\ntwo\r\n/new\nthree")
	code := execute(t.Context(), []string{"ask", "--system", "Be brief.", "--server", url}, typed, &stdout, io.Discard)
	want := "assistant  mm �one\nassistant  mmmm �two\nassistant  mm �three\n"
	if code != 0 || stdout.String() != want {
		t.Errorf("exit code %d, and:\n%s", code, &stdout)
	}
}

func TestRunsAreListedWithTheirVerdicts(t *testing.T) {
	withScriptedWorker(t)
	contains(t, rltool(t, 0, "runs").stderr, "no runs")
	const train = "train --data sevens.jsonl --steps 2 --model learns --out runs/"
	for _, name := range []string{"good", "killed", "busy", "torn"} {
		rltool(t, 0, train+name)
	}
	for _, name := range []string{"killed", "busy"} {
		write(t, "runs/"+name+"/state.json", `{"status": "running", "step": 1}`)
	}
	defer testkit.Must(run.Dir("runs/busy").Lock())()
	_ = os.Truncate("runs/torn/run.json", 9)
	contains(t, strings.Join(strings.Fields(rltool(t, 0, "runs").stdout), " "),
		"good done grpo sevens.jsonl 2 Improved: ", "-> 100.0% of 18",
		"killed interrupted grpo sevens.jsonl 1 none; continue", "busy running", "torn unreadable")
	contains(t, rltool(t, 0, "runs --json").stdout, `"after":1`)
	contains(t, rltool(t, 0, "__complete export go").stdout, "good\n")
	contains(t, rltool(t, 0, "__complete export --format", "").stdout, "ollama\n")
	contains(t, rltool(t, 0, "completion bash").stdout, "complete ")
	contains(t, rltool(t, 0, "--version").stdout, "rltool version ", "TRL ")
}
