package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sashabaranov/go-openai"

	"github.com/rltool/rltool/internal/wire"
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
	request := wire.TemplateInput(call.Request, call.Sampling)
	if last := len(call.History) - 1; last >= 0 {
		request["after"], request["after_cut_off"] = call.Known-1, call.History[last].Reply.CutOff
	}
	var reply struct{ Tokens []int }
	err := p.Renderer.Post(ctx, "/tokenize", request, &reply)
	return reply.Tokens, err
}

// Transcribe returns the episode in which the policy would have sampled the conversation's replies.
func (p TokenPolicy) Transcribe(ctx context.Context, conversation rollout.Request, sampling rollout.Sampling) (rollout.Episode, error) {
	var response struct {
		Turns []struct{ Prompt, Reply []int }
	}
	if err := p.Renderer.Post(ctx, "/transcribe", wire.TemplateInput(conversation, sampling), &response); err != nil {
		return rollout.Episode{}, err
	}
	episode, from := rollout.Episode{Stop: rollout.StopAnswer}, 0
	for i, message := range conversation.Messages {
		if n := len(episode.Turns); message.Role == rollout.RoleAssistant && i > 0 && n < len(response.Turns) {
			ids := response.Turns[n]
			episode.Turns = append(episode.Turns, rollout.Turn{
				Parent: n - 1, Input: conversation.Messages[from:i], PromptIDs: ids.Prompt,
				Reply: rollout.Reply{Message: message}, SampledIDs: ids.Reply, Tokens: len(ids.Reply), Trained: true,
			})
			episode.Output, from = message.Content, i+1
		}
	}
	if from != len(conversation.Messages) {
		return rollout.Episode{}, errors.New("the conversation does not end with a reply that the chat template renders")
	}
	return episode, nil
}

// A completion states every setting, or vLLM would take it from the model's generation_config.json.
// go-openai can neither send ids nor return them.
type completion struct {
	Model             string  `json:"model"`
	Prompt            []int   `json:"prompt"`
	MaxTokens         int     `json:"max_tokens"`
	Seed              int64   `json:"seed"`
	Temperature       float64 `json:"temperature"`
	TopP              float64 `json:"top_p"`
	TopK              int     `json:"top_k"`
	MinP              float64 `json:"min_p"`
	PresencePenalty   float64 `json:"presence_penalty"`
	FrequencyPenalty  float64 `json:"frequency_penalty"`
	RepetitionPenalty float64 `json:"repetition_penalty"`
	Logprobs          int     `json:"logprobs"`
	ReturnTokenIDs    bool    `json:"return_token_ids"`
	SkipSpecialTokens bool    `json:"skip_special_tokens"`
	Stream            bool    `json:"stream,omitempty"`
}

type completionReply struct {
	Choices []struct {
		Text         string `json:"text"`
		FinishReason string `json:"finish_reason"`
		TokenIDs     []int  `json:"token_ids"`
		Logprobs     struct {
			TokenLogprobs []*float64 `json:"token_logprobs"`
		} `json:"logprobs"`
	} `json:"choices"`
	Usage *openai.Usage `json:"usage"`
}

func (p TokenPolicy) completion(call rollout.Call, prompt []int) completion {
	return completion{
		Model: p.Model, Prompt: prompt, MaxTokens: call.MaxTokens, Seed: call.Seed, Temperature: call.Temperature,
		TopP: cmp.Or(call.TopP, 1), TopK: -1, RepetitionPenalty: 1, ReturnTokenIDs: true,
	}
}

func (p TokenPolicy) parser() toolParser {
	if p.ToolFormat == "llama3" {
		return parseLlama3
	}
	return parseHermes
}

func (p TokenPolicy) complete(ctx context.Context, call rollout.Call, prompt []int) (rollout.Turn, error) {
	var response completionReply
	err := p.Server.Post(ctx, "/v1/completions", p.completion(call, prompt), &response)
	if err != nil {
		return rollout.Turn{}, err
	}
	if len(response.Choices) == 0 || len(response.Choices[0].TokenIDs) == 0 {
		return rollout.Turn{}, errors.New("the reply has no token ids")
	}
	choice := response.Choices[0]
	turn := rollout.Turn{SampledIDs: choice.TokenIDs, Tokens: len(choice.TokenIDs), Logprobs: make([]float64, 0, len(choice.TokenIDs))}
	if response.Usage != nil && response.Usage.CompletionTokens != turn.Tokens {
		return rollout.Turn{}, fmt.Errorf("the reply has %d ids for %d tokens", turn.Tokens, response.Usage.CompletionTokens)
	}
	for _, logprob := range choice.Logprobs.TokenLogprobs {
		if logprob != nil {
			turn.Logprobs = append(turn.Logprobs, *logprob)
		}
	}
	if len(turn.Logprobs) != turn.Tokens {
		turn.Logprobs = nil // with one missing, none can be matched to its id
	}
	turn.Reply, err = newReply(choice.Text, choice.FinishReason, call, p.parser())
	return turn, err
}
