package server

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/sashabaranov/go-openai"

	"github.com/rltool/rltool/rollout"
)

// A TokenPolicy samples ids through vLLM's dialect of /v1/completions, so its turns can be trained.
type TokenPolicy struct {
	Server *Client
	// Renderer is the worker, which turns messages into ids.
	Renderer *Client
	// Model names the base model or a loaded adapter, and Version is stamped on each turn.
	Model   string
	Version int
	// ToolFormat is "llama3", or else Hermes-style <tool_call> tags are read.
	ToolFormat string
}

// Sample renders only the messages that are new. Earlier turns keep the ids that were sampled,
// because text that is decoded and encoded again need not give the same ones.
func (p TokenPolicy) Sample(ctx context.Context, call rollout.Call) (rollout.Turn, error) {
	fresh, err := retry(ctx, p.Renderer, func(ctx context.Context) ([]int, error) { return p.render(ctx, call) })
	if err != nil {
		return rollout.Turn{}, err
	}
	var prompt []int
	for _, turn := range call.History {
		prompt = append(append(prompt, turn.PromptIDs...), turn.SampledIDs...)
	}
	prompt = append(prompt, fresh...)
	turn, err := retry(ctx, p.Server, func(ctx context.Context) (rollout.Turn, error) { return p.complete(ctx, call, prompt) })
	turn.PromptIDs, turn.PolicyVersion, turn.Trained = fresh, p.Version, true
	return turn, err
}

func (p TokenPolicy) render(ctx context.Context, call rollout.Call) ([]int, error) {
	request := map[string]any{
		"messages":             wireMessages(call.Messages, argumentsAsObject),
		"tools":                wireTools(call.Tools),
		"chat_template_kwargs": templateOptions(call.Sampling),
	}
	if last := len(call.History) - 1; last >= 0 {
		request["after"], request["after_cut_off"] = call.Known-1, call.History[last].Reply.CutOff
	}
	var reply struct{ Tokens []int }
	err := p.Renderer.Post(ctx, "/tokenize", request, &reply)
	return reply.Tokens, err
}

func (p TokenPolicy) complete(ctx context.Context, call rollout.Call, prompt []int) (rollout.Turn, error) {
	// Every setting is stated, or vLLM would take it from the model's generation_config.json.
	e := exchange{fields: map[string]any{
		"model": p.Model, "prompt": prompt, "temperature": call.Temperature,
		"top_k": -1, "min_p": 0, "presence_penalty": 0, "frequency_penalty": 0, "repetition_penalty": 1,
		"logprobs": 0, "return_token_ids": true, "skip_special_tokens": false,
	}}
	response, err := p.Server.openai.CreateCompletion(e.in(ctx), openai.CompletionRequest{
		Model: anyModel, Prompt: "", MaxTokens: call.MaxTokens, TopP: 1, Seed: new(int(call.Seed)),
	})
	if err != nil {
		return rollout.Turn{}, err
	}
	var exact struct {
		Choices []struct {
			TokenIDs []int `json:"token_ids"`
			Logprobs struct {
				TokenLogprobs []*float64 `json:"token_logprobs"`
			}
		}
	}
	if err := json.Unmarshal(e.reply, &exact); err != nil || len(exact.Choices) == 0 || len(exact.Choices[0].TokenIDs) == 0 {
		return rollout.Turn{}, fmt.Errorf("the reply has no token ids: %.200s", e.reply)
	}
	turn := rollout.Turn{SampledIDs: exact.Choices[0].TokenIDs, Tokens: len(exact.Choices[0].TokenIDs)}
	if response.Usage != nil && response.Usage.CompletionTokens != turn.Tokens {
		return rollout.Turn{}, fmt.Errorf("the reply has %d ids for %d tokens", turn.Tokens, response.Usage.CompletionTokens)
	}
	for _, logprob := range exact.Choices[0].Logprobs.TokenLogprobs {
		if logprob != nil {
			turn.Logprobs = append(turn.Logprobs, *logprob)
		}
	}
	if len(turn.Logprobs) != turn.Tokens {
		turn.Logprobs = nil // with one missing, none can be matched to its id
	}
	parse := parseHermes
	if p.ToolFormat == "llama3" {
		parse = parseLlama3
	}
	turn.Reply, err = newReply(response.Choices[0].Text, response.Choices[0].FinishReason, call, parse)
	return turn, err
}
