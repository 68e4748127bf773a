package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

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

func TestTheTrainingToolKeepsToItsFolder(t *testing.T) {
	withScriptedWorker(t)
	outside := t.TempDir()
	err := errors.Join(os.Symlink(outside, "door"), os.Mkdir("data", 0o755), os.Symlink(outside, "data/train.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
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
