// Package mcpserver offers rltool's commands as one tool of an MCP server.
package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rltool/rltool/internal/base/commandlog"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
)

// Execute runs one of rltool's command lines in the current folder, and returns its exit code.
type Execute func(ctx context.Context, args []string, stdout, stderr io.Writer) int

type object = map[string]any

type trainer struct {
	execute Execute
	// busy lets one model job run at a time.
	busy chan struct{}

	mu sync.Mutex
	// rewards are those that create_reward has made, by their type.
	rewards map[string]string
}

// New returns the server. Every path that it is given must stay under the current folder.
func New(execute Execute, version string) *mcp.Server {
	t := &trainer{execute: execute, busy: make(chan struct{}, 1), rewards: map[string]string{}}
	server := mcp.NewServer(&mcp.Implementation{Name: "rltool", Version: version}, nil)
	mcp.AddTool(server, &mcp.Tool{
		Name: "rl_training",
		Description: "Train a language model by SFT or GRPO, evaluate one, look at a data set, or define a reward. " +
			"Training takes minutes to hours.",
		InputSchema: inputSchema(),
	}, t.call)
	return server
}

// call answers a call of the tool. A failure is a result too, so that the calling model can read it.
func (t *trainer) call(
	ctx context.Context, request *mcp.CallToolRequest, p parameters,
) (*mcp.CallToolResult, object, error) {
	result, err := t.act(ctx, p, progressOf(ctx, request))
	if err != nil {
		result = object{"status": "error", "message": err.Error()}
		text, _ := json.Marshal(result) // strings always encode
		return &mcp.CallToolResult{
			IsError:           true,
			Content:           []mcp.Content{&mcp.TextContent{Text: string(text)}},
			StructuredContent: result,
		}, result, nil
	}
	result["status"] = "success"
	return nil, result, nil
}

// progressOf returns a log that sends each line to the client as progress, if the client asked for that.
func progressOf(ctx context.Context, request *mcp.CallToolRequest) *commandlog.Log {
	reports := 0.0
	return &commandlog.Log{OnProgress: func(line string) {
		token := request.Params.GetProgressToken()
		if token == nil {
			return
		}
		reports++
		report := &mcp.ProgressNotificationParams{ProgressToken: token, Progress: reports, Message: line}
		_ = request.Session.NotifyProgress(ctx, report) // it fails only if the client has gone
	}}
}

// act checks the parameters, and carries out their action.
func (t *trainer) act(ctx context.Context, p parameters, progress *commandlog.Log) (object, error) {
	action := cmp.Or(p.Action, "train")
	var perform func(context.Context, parameters, *commandlog.Log) (object, error)
	switch action {
	case "train":
		perform = t.train
	case "evaluate":
		perform = t.evaluate
	case "load_dataset":
		perform = t.loadDataset
	case "create_reward":
		perform = t.createReward
	default:
		return nil, usage.Unknown("action", p.Action, "train", "evaluate", "load_dataset", "create_reward")
	}
	if err := p.checkPaths(); err != nil {
		return nil, err
	}
	if err := p.checkUsed(action); err != nil {
		return nil, err
	}
	return perform(ctx, p, progress)
}

// run returns what a command prints. A cancelled train leaves a run that can be resumed.
func (t *trainer) run(ctx context.Context, args []string, progress *commandlog.Log) ([]byte, error) {
	var stdout bytes.Buffer
	if t.execute(ctx, args, &stdout, progress) != 0 {
		return nil, errors.New(progress.Failure())
	}
	return stdout.Bytes(), nil
}

// runAlone is run for a command that loads a model and prints JSON. env is set for its duration.
func (t *trainer) runAlone(
	ctx context.Context, args []string, progress *commandlog.Log, env map[string]string,
) (result object, err error) {
	select {
	case t.busy <- struct{}{}:
		defer func() { <-t.busy }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	for name, value := range env {
		defer os.Setenv(name, os.Getenv(name)) //nolint:errcheck // the name has just been set
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	printed, err := t.run(ctx, append(args, "--json"), progress)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(printed, &result)
	return result, err
}

func (t *trainer) train(ctx context.Context, p parameters, progress *commandlog.Log) (object, error) {
	args, err := p.trainFlags()
	if err != nil {
		return nil, err
	}
	reward, err := t.reward(p)
	if err != nil {
		return nil, err
	}
	if p.CustomReward != "" {
		reward = strings.TrimPrefix(reward+",py:"+p.CustomReward+"=1", ",")
	}
	if args, err = p.withOptions(append(args, flag("reward", reward)...)); err != nil {
		return nil, err
	}
	env := map[string]string{}
	if p.WandbProject != "" {
		env["WANDB_PROJECT"] = p.WandbProject
	}
	result, err := t.runAlone(ctx, args, progress, env)
	if err != nil {
		return nil, err
	}
	stored, err := run.Dir(p.out()).Description()
	if err != nil {
		return nil, fmt.Errorf("the run in %s cannot be read back: %w", p.out(), err)
	}
	maps.Copy(result, object{
		"algorithm":    strings.ToUpper(stored.Options.Algo),
		"model":        stored.Options.Model,
		"output_dir":   p.out(),
		"num_epochs":   p.NumEpochs,
		"dataset_size": stored.TrainProblems,
	})
	return result, nil
}

func (t *trainer) evaluate(ctx context.Context, p parameters, progress *commandlog.Log) (object, error) {
	if p.ModelPath == "" {
		return nil, errors.New("evaluate needs model_path: a run, a model's folder, or a Hugging Face name")
	}
	args := []string{"eval", "--model=" + p.ModelPath}
	// A name under runs/ may also be a model's, so only a path counts.
	if ref, err := run.Locate(p.ModelPath); err == nil && strings.HasPrefix(p.ModelPath, string(ref.Dir)) {
		args[1] = "./" + relative(p.ModelPath)
	}
	limit := cmp.Or(p.MaxSamples, 100)
	args = append(args, flags("data", p.data(), "split", p.Split, "eval-limit", limit, "max-tokens", p.MaxNewTokens)...)
	result, err := t.runAlone(ctx, args, progress, nil)
	if err == nil {
		maps.Copy(result, object{
			"model_path":     p.ModelPath,
			"num_samples":    result["n"],
			"average_reward": result["score"],
		})
	}
	return result, err
}

func (t *trainer) loadDataset(ctx context.Context, p parameters, progress *commandlog.Log) (object, error) {
	format := cmp.Or(p.Format, "sft")
	args := flags("data", p.data(), "format", format, "split", p.Split, "limit", cmp.Or(p.MaxSamples, 100))
	rows, err := t.run(ctx, append([]string{"data", "build"}, args...), progress)
	if err != nil {
		return nil, err
	}
	var first object
	if err := json.NewDecoder(bytes.NewReader(rows)).Decode(&first); err != nil {
		return nil, err
	}
	return object{
		"format":       format,
		"split":        cmp.Or(p.Split, "train"),
		"dataset_size": bytes.Count(rows, []byte("\n")),
		"sample_keys":  slices.Sorted(maps.Keys(first)),
		"sample":       first,
	}, nil
}

func (t *trainer) createReward(_ context.Context, p parameters, _ *commandlog.Log) (object, error) {
	p.RewardType = cmp.Or(p.RewardType, "accuracy")
	result, err := p.describeReward()
	if err == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.rewards[p.RewardType] = result["reward"].(string)
	}
	return result, err
}

// reward returns --reward for reward_type: with the call's own parameters, else as create_reward made it.
func (t *trainer) reward(p parameters) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p.RewardType == "" {
		return "", nil
	}
	if made := t.rewards[p.RewardType]; made != "" && !p.tunesReward() {
		return made, nil
	}
	described, err := p.describeReward()
	text, _ := described["reward"].(string)
	return text, err
}
