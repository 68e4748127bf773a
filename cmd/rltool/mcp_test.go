package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/testkit"
)

// trainingTool returns a caller of rl_training, which hears of each line of progress.
func trainingTool(t *testing.T, progress func(string)) func(context.Context, map[string]any) map[string]any {
	requests, requester := io.Pipe()
	replies, replier := io.Pipe()
	ended := make(chan int)
	go func() {
		defer replier.Close()
		ended <- execute(context.WithoutCancel(t.Context()), []string{"mcp"}, requests, replier, t.Output())
	}()
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
			progress(r.Params.Message)
		},
	})
	session := testkit.Must(client.Connect(t.Context(), &mcp.IOTransport{Reader: replies, Writer: requester}, nil))
	t.Cleanup(func() { _ = session.Close(); <-ended })
	return func(ctx context.Context, given map[string]any) map[string]any {
		call := &mcp.CallToolParams{Name: "rl_training", Arguments: given}
		call.SetProgressToken("token")
		result, err := session.CallTool(ctx, call)
		if err != nil {
			return map[string]any{"message": err.Error()}
		} else if result.StructuredContent == nil {
			return map[string]any{"message": result.Content[0].(*mcp.TextContent).Text}
		}
		return result.StructuredContent.(map[string]any)
	}
}

func TestTheTrainingToolsParametersAllArrive(t *testing.T) {
	withScriptedWorker(t)
	call, ctx := trainingTool(t, func(string) {}), t.Context()
	has(t, call(ctx, map[string]any{"action": "load_dataset", "dataset": "wordmath", "format": "rl", "max_samples": 5}),
		map[string]any{"status": "success", "dataset_size": 5, "sample_keys": "[ground_truth id prompt question]"})
	created := call(ctx, map[string]any{
		"action": "create_reward", "reward_type": "length_penalty", "penalty_weight": 0.2, "max_length": 300,
	})
	has(t, created, map[string]any{"status": "success"})
	has(t, call(ctx, map[string]any{
		"algorithm": "grpo", "model_name": "learns", "custom_dataset": "sevens.jsonl", "output_dir": "runs/r",
		"max_samples": 6, "num_epochs": 1, "batch_size": 3,
		"num_generations": 6, "learning_rate": 0.002, "lora_r": 4, "lora_alpha": 5, "reward_type": "length_penalty",
	}), map[string]any{
		"status": "success", "algorithm": "GRPO", "model": "learns", "output_dir": "runs/r",
		"dataset_size": 6, "steps": 2, "after": 1,
	})
	contains(t, read("runs/r/run.json"), `"gen": 6`, `"lr": 0.002`, `"reward": "accuracy=0.8,length:300=0.2"`)
	has(t, decode(t, read("runs/r/adapter/adapter_config.json")), map[string]any{"r": 4, "lora_alpha": 5})
	evaluated := call(ctx, map[string]any{"action": "evaluate", "model_path": "runs/r", "max_samples": 7})
	has(t, evaluated, map[string]any{"num_samples": 7, "accuracy": 1})
	call(ctx, map[string]any{"model_name": "guesses", "dataset": "sevens.jsonl", "use_lora": false, "max_steps": 1})
	contains(t, read("output/run.json"), `"lora_rank": 0`, `"algo": "sft"`)
}

// withLinksOutside makes a project in which door and data/train.jsonl lead to the folder that it returns.
func withLinksOutside(t *testing.T) string {
	withScriptedWorker(t)
	outside := t.TempDir()
	err := errors.Join(os.Symlink(outside, "door"), os.Mkdir("data", 0o755), os.Symlink(outside, "data/train.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	return outside
}

func TestTheTrainingToolKeepsToItsFolder(t *testing.T) {
	outside := withLinksOutside(t)
	call := trainingTool(t, func(string) {})
	for _, c := range []struct{ name, value, wanted string }{
		{"output_dir", "../r", "not within"}, {"output_dir", outside, "not within"},
		{"output_dir", "door/new/r", "not within"}, {"dataset", "door/../x", "not within"},
		{"model_name", "door", "not within"}, {"custom_reward", "door/a.py:f", "not within"},
		{"custom_reward", "a.py:f,cmd:sh", "no comma"},
		{"custom_reward", "trl.rewards:think_format_reward", "must name a file"},
		{"dataset", "data", "not within"}, {"format", "rl", "does not use"}, {"dataset", "mystery", "mystery"},
		{"action", "fly", "create_reward"}, {"temperature", "1", "temperature"},
		{"algorithm", "--help", "unknown algorithm"},
	} {
		contains(t, fmt.Sprint(call(t.Context(), map[string]any{c.name: c.value})["message"]), c.wanted)
	}
	if made := testkit.Must(os.ReadDir(outside)); len(made) > 0 {
		t.Errorf("made %v", made)
	}
}

func TestTrainingReportsProgressAndCanBeCancelled(t *testing.T) {
	withScriptedWorker(t)
	ctx, cancel := context.WithCancel(t.Context())
	call := trainingTool(t, func(line string) {
		if strings.Contains(line, "2/99999") {
			cancel()
		}
	})
	call(ctx, map[string]any{
		"algorithm": "grpo", "model_name": "guesses", "dataset": "sevens.jsonl", "max_steps": 99999,
	})
	next := call(t.Context(), map[string]any{"action": "evaluate", "model_path": "output"}) // which waits its turn
	has(t, next, map[string]any{"status": "success"})
	has(t, decode(t, read("output/state.json")), map[string]any{"status": "interrupted"})
}

func TestTheTrainingToolTakesTrainsOptions(t *testing.T) {
	withScriptedWorker(t)
	declared := config.All
	config.All = append(slices.Clone(declared), config.Option{Name: "ru-bric", Help: "one that is added later"})
	defer func() { config.All = declared }()
	call := trainingTool(t, func(string) {})
	has(t, call(t.Context(), map[string]any{"max_steps": 1, "options": map[string]any{
		"algo": "dapo", "model": "guesses", "data": "sevens.jsonl", "out": "r", "kl": 0.01, "curriculum": true,
		"seed": 1234567890, "time": "1h", "reward": "accuracy=1,format:^#{4}=0.5", "system": "--help", "ru_bric": "new",
		"agent": "careful", "agents": map[string]any{"careful": map[string]any{"pattern": "cot"}},
	}}), map[string]any{"status": "success", "algorithm": "DAPO", "output_dir": "r"})
	contains(t, read("r/run.json"), `"kl": 0.01`, `"curriculum": true`, `"seed": 1234567890`, `"rubric": "new"`,
		`"time": 3600000000000`, `format:^#{4}=0.5`, `"system": "--help"`, `"pattern": "cot"`)
}

func TestTheTrainingToolsOptionsKeepToItsRules(t *testing.T) {
	outside := withLinksOutside(t)
	call := trainingTool(t, func(string) {})
	const program, path, unknown = "may name no program", "not within", "additional properties"
	type object = map[string]any
	for _, c := range []struct {
		name   string
		value  any
		wanted string
	}{
		{"agent", "cmd:true", program}, {"tools", "calculator, mcp:true", program}, {"tools", "terminal:.", program},
		{"tools", "delegate:cmd:true", program}, {"reward", "accuracy,cmd:true", program},
		{"reward", "py:os:getcwd", program}, {"metric", "cmd:true", program}, {"metric", "py:door/a.py:f", path},
		{"agents", object{"a": object{"pattern": "reflect", "agent": "cmd:true"}}, program},
		{"reward", "py:door/a.py:f", path}, {"out", "../r", path}, {"out", "door/r", path}, {"model", outside, path},
		{"data", "data", path}, {"data", "gaia:" + outside, path}, {"eval_data", "door/x", path},
		{"init", "door@3", path},
		{"python", "true", unknown}, {"server", "vllm", unknown}, {"pass_env", "HOME", unknown},
		{"trust_run", true, unknown}, {"trust_remote_code", true, unknown}, {"commands", object{}, unknown},
		{"models", object{}, unknown}, {"config", "c.yaml", unknown}, {"resume", "r", unknown},
		{"gen", "many", "integer"}, {"steps", 2, "give one"}, {"lr", 0, "--lr 0"},
	} {
		given := object{"max_steps": 1, "options": object{c.name: c.value}}
		contains(t, fmt.Sprint(c.name, ": ", call(t.Context(), given)["message"]), c.wanted)
	}
	contains(t, fmt.Sprint(call(t.Context(), object{"dataset": "gaia:" + outside})["message"]), path)
	if made := testkit.Must(os.ReadDir(outside)); len(made) > 0 {
		t.Errorf("made %v", made)
	}
}
