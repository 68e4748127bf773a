package program

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/letters"
	"github.com/rltool/rltool/rollout"
)

// The test binary is also the program. Its question says what to do.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "once":
		question := string(testkit.Must(io.ReadAll(os.Stdin)))
		if question == "tell" {
			fmt.Print(os.Getenv("OPENAI_BASE_URL"), " ", os.Getenv("OPENAI_API_KEY"), " ")
			fmt.Print(string(testkit.Must(os.ReadFile(os.Getenv("RLTOOL_ROW_FILE")))), " ")
		}
		fmt.Println(act(question, os.Getenv("OPENAI_BASE_URL"), os.Getenv("OPENAI_API_KEY")))
		_ = os.WriteFile(os.Getenv("RLTOOL_REWARD_FILE"), []byte("0.25\n"), 0o644)
	case "resident":
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("a library's chatter") {
			var e episodeLine
			_ = json.Unmarshal(lines.Bytes(), &e)
			go func() {
				result := map[string]any{"id": e.ID, "reply": act(e.Question, e.BaseURL, e.APIKey), "reward": 0.25}
				if e.Question == "tell" {
					result["reply"] = fmt.Sprintf("%s %s", result["reply"], testkit.Must(json.Marshal(e)))
				}
				_ = json.NewEncoder(os.Stdout).Encode(result)
			}()
		}
	default:
		m.Run()
	}
}

func act(question, url, key string) string {
	config := openai.DefaultConfig(key)
	config.BaseURL = url
	client := openai.NewClientWithConfig(config)
	request := openai.ChatCompletionRequest{
		Model: "gpt-anything", Messages: []openai.ChatCompletionMessage{{Role: "user", Content: question}},
		Tools: []openai.Tool{{Type: "function", Function: &openai.FunctionDefinition{Name: "add"}}},
	}
	switch question {
	case "crash", "hang":
		child := exec.Command("sleep", "600")
		_ = child.Start()
		if fmt.Fprintln(os.Stderr, "last words from pid", child.Process.Pid); question == "hang" {
			time.Sleep(time.Hour)
		}
		os.Exit(3)
	case "examples":
		examples := slices.Repeat([]openai.ChatCompletionMessage{
			{Role: "user", Content: "1+1"}, {Role: "assistant", Content: "2"},
		}, 9)
		request.Messages = append(examples, request.Messages...)
	case "tell":
		return url + " " + key + " " + strings.Join(os.Environ(), " ")
	case "serve", "serve for ever", "pay too soon":
		return serveCustomer(client, question, func(reward string) {
			post := testkit.Must(http.NewRequest(http.MethodPost, url+"/reward", strings.NewReader(reward)))
			post.Header.Set("Authorization", "Bearer "+key)
			if response, err := http.DefaultClient.Do(post); err == nil {
				_ = response.Body.Close()
			}
		})
	case "parallel":
		var both sync.WaitGroup
		for range 2 {
			both.Go(func() { _, _ = client.CreateChatCompletion(context.Background(), request) })
		}
		both.Wait()
	}
	for {
		stream, err := client.CreateChatCompletionStream(context.Background(), request)
		if err != nil {
			if question == "loop and hang" {
				time.Sleep(time.Hour)
			}
			return "swallowed: " + err.Error()
		}
		reply := openai.ChatCompletionMessage{Role: "assistant"}
		for chunk, err := stream.Recv(); err == nil; chunk, err = stream.Recv() {
			reply.Content += chunk.Choices[0].Delta.Content
			reply.ToolCalls = append(reply.ToolCalls, chunk.Choices[0].Delta.ToolCalls...)
		}
		if request.Messages = append(request.Messages, reply); reply.ToolCalls == nil {
			return reply.Content
		}
		for i, call := range reply.ToolCalls {
			// as frameworks do
			reply.ToolCalls[i].Function.Arguments = strings.ReplaceAll(call.Function.Arguments, " ", "")
			ran := openai.ChatCompletionMessage{Role: "tool", Content: "ran", ToolCallID: call.ID}
			request.Messages = append(request.Messages, ran)
		}
	}
}

// serveCustomer lets the simulated user and the policy speak in turn, and pays each of the policy's turns.
func serveCustomer(client *openai.Client, question string, pay func(string)) (reply string) {
	var messages []openai.ChatCompletionMessage
	ask := func(model string, messages ...openai.ChatCompletionMessage) string {
		request := openai.ChatCompletionRequest{Model: model, Messages: messages}
		if response, err := client.CreateChatCompletion(context.Background(), request); err == nil {
			return response.Choices[0].Message.Content
		}
		return ""
	}
	if question == "pay too soon" {
		pay(`{"reward": 1}`)
	}
	for turn := 1; turn <= 2 || question == "serve for ever" && turn < 9; turn++ {
		said := ask("user", openai.ChatCompletionMessage{Role: "user", Content: "Speak."})
		messages = append(messages, openai.ChatCompletionMessage{Role: "user", Content: "customer: " + said})
		reply = ask("any", messages...)
		messages = append(messages, openai.ChatCompletionMessage{Role: "assistant", Content: reply})
		pay(fmt.Sprintf(`{"reward": %d}`, turn))
	}
	return reply
}

const add = `<tool_call>{"name": "add", "arguments": {"a": 1}}</tool_call>`

func eachKind(
	t *testing.T, options Options,
	test func(t *testing.T, solve func(question string) (rollout.Episode, *letters.Policy)),
) {
	for _, name := range []string{"cmd:%s once", "lines:%s resident"} {
		t.Run(name[:3], func(t *testing.T) {
			options.MaxTurns = 3
			a := testkit.Must(Open(fmt.Sprintf(name, os.Args[0]), options))
			defer a.Close()
			test(t, func(question string) (rollout.Episode, *letters.Policy) {
				loops := strings.HasPrefix(question, "loop")
				policy := letters.New(t, func(prompt string) string {
					if strings.Contains(prompt, "customer") {
						return "Gladly."
					}
					if _, results, called := strings.Cut(prompt, "[tool]"); called && !loops {
						return strings.TrimSuffix(results, "[assistant]")
					}
					return map[string]string{"ramble": "6..."}[question] +
						map[bool]string{true: add + add}[question != "ramble"]
				})
				runner := rollout.Runner{Agent: a, Policy: policy, Sampling: rollout.Sampling{MaxTokens: 99}}
				columns := dataset.Columns{{Name: "answer", Value: "the-gold"}, {Name: "wish", Value: "Get a refund."}}
				p := dataset.Problem{Question: question, Gold: "the-gold", Columns: columns}
				return runner.Episode(t.Context(), p, 0), policy
			})
		})
	}
}

func TestAProgramsCallsAreRecordedTokenForToken(t *testing.T) {
	eachKind(t, Options{}, func(t *testing.T, solve func(string) (rollout.Episode, *letters.Policy)) {
		for question, turns := range map[string]int{"add": 2, "examples": 2, "parallel": 4} {
			episode, policy := solve(question)
			if episode.Output != "ran[tool]ran" || len(policy.Trained(t, episode)) != turns ||
				episode.Turns[turns-1].Parent < 0 || *episode.OwnReward != 0.25 {
				t.Errorf("got %+v", episode)
			}
		}
		stops := map[string]rollout.Stop{"loop": rollout.StopToolCall, "ramble": rollout.StopCutOff}
		for question, stop := range stops {
			if episode, _ := solve(question); episode.Stop != stop || episode.Output != "" {
				t.Errorf("%s gave %+v", question, episode)
			}
		}
	})
}

func TestAProgramStillJudgesAnEpisodeThatHasRunOutOfTurns(t *testing.T) {
	options := Options{Timeout: 3 * time.Second}
	eachKind(t, options, func(t *testing.T, solve func(string) (rollout.Episode, *letters.Policy)) {
		e, _ := solve("loop")
		if e.Stop != rollout.StopToolCall || len(e.Turns) != 3 || e.OwnReward == nil || *e.OwnReward != 0.25 {
			t.Errorf("got %+v", e)
		}
		if e, _ := solve("loop and hang"); e.Stop != rollout.StopToolCall || e.OwnReward != nil {
			t.Errorf("a program that never ends gave %+v", e)
		}
	})
}

func TestTheKeyExpiresAndTheGoldIsNeverShown(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "the-users-own")
	eachKind(t, Options{}, func(t *testing.T, solve func(string) (rollout.Episode, *letters.Policy)) {
		episode, _ := solve("tell")
		told := strings.Fields(episode.Output)
		request := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, told[0]+"/models", nil))
		request.Header.Set("Authorization", "Bearer "+told[1])
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusUnauthorized || strings.Contains(episode.Output, "the-gold") ||
			strings.Contains(episode.Output, "the-users-own") {
			t.Errorf("got %s, after %s", response.Status, episode.Output)
		}
		if !strings.Contains(episode.Output, `{"wish":"Get a refund."}`) {
			t.Errorf("the row is missing from %s", episode.Output)
		}
	})
}

func TestACrashOrHangIsAnErrorAndLeavesNoProcess(t *testing.T) {
	options := Options{Timeout: 3 * time.Second}
	eachKind(t, options, func(t *testing.T, solve func(string) (rollout.Episode, *letters.Policy)) {
		for question, wanted := range map[string]string{"crash": "exit status 3", "hang": "--agent-timeout"} {
			episode, _ := solve(question)
			pid := regexp.MustCompile(`last words from pid (\d+)`).FindStringSubmatch(episode.Error)
			if episode.Stop != rollout.StopFailed || !strings.Contains(episode.Error, wanted) || pid == nil {
				t.Fatalf("%s gave %+v", question, episode)
			}
			// until it has gone, or the test times out
			for state := "S"; state != "" && state[0] != 'Z'; time.Sleep(10 * time.Millisecond) {
				out, _ := exec.Command("ps", "-o", "state=", "-p", pid[1]).Output()
				state = strings.TrimSpace(string(out))
			}
		}
		if episode, _ := solve("add"); episode.Stop != rollout.StopAnswer {
			t.Errorf("then it gave %+v", episode)
		}
	})
}

func TestAProgramNeverSeesARefusedCall(t *testing.T) {
	refuse := func(_ context.Context, call rollout.ToolCall) (rollout.ToolCall, error) {
		return call, errors.New("no")
	}
	eachKind(t, Options{Screen: refuse}, func(t *testing.T, solve func(string) (rollout.Episode, *letters.Policy)) {
		if episode, _ := solve("add"); episode.Output != "Error: no[tool]Error: no" {
			t.Errorf("got %+v", episode)
		}
	})
}

func TestAProgramPaysThePolicysTurnsAndTheUsersAreNotTrained(t *testing.T) {
	user := letters.New(t, func(prompt string) string {
		if strings.Contains(prompt, "Get a refund.") {
			return "Money back!"
		}
		return "Who am I?"
	})
	options := Options{User: rollout.SimulatedUser{Policy: user, Column: "wish"}}
	eachKind(t, options, func(t *testing.T, solve func(string) (rollout.Episode, *letters.Policy)) {
		e, policy := solve("serve")
		trained := strings.Join(policy.Trained(t, e), " ")
		if strings.Count(trained, "Gladly.") != 2 || strings.Contains(trained, "Money") || len(e.Turns) != 2 {
			t.Fatalf("%q is trained, of %+v", trained, e)
		}
		if len(e.UserTurns) != 2 || e.UserTurns[1].After != 1 || e.UserTurns[1].Reply.Content != "Money back!" {
			t.Errorf("the user's turns are %+v", e.UserTurns)
		}
		if e.Turns[0].Reward != 1 || e.Turns[1].Reward != 2.25 || *e.OwnReward != 3.25 {
			t.Errorf("got %+v", e)
		}
		e, _ = solve("serve for ever")
		if e.Stop != rollout.StopToolCall || e.Turns[2].Reward < 3 || *e.OwnReward < 6 {
			t.Errorf("out of turns, it has %+v", e)
		}
		if e, _ := solve("pay too soon"); e.Stop != rollout.StopFailed || !strings.Contains(e.Error, "no turn yet") {
			t.Errorf("a reward before any turn gave %+v", e)
		}
	})
}
