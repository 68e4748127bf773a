package server

import (
	"cmp"
	"context"
	"errors"

	"github.com/sashabaranov/go-openai"

	"github.com/rltool/rltool/rollout"
)

// A completion states every setting, or vLLM would take it from the model's generation_config.json.
// go-openai can neither send ids nor return them.
type completion struct {
	Model             string   `json:"model"`
	LoRA              string   `json:"lora_path,omitempty"`
	Prompt            []int    `json:"prompt"`
	MaxTokens         int      `json:"max_tokens"`
	Seed              int64    `json:"seed"`
	Temperature       float64  `json:"temperature"`
	TopP              float64  `json:"top_p"`
	TopK              int      `json:"top_k"`
	MinP              float64  `json:"min_p"`
	PresencePenalty   float64  `json:"presence_penalty"`
	FrequencyPenalty  float64  `json:"frequency_penalty"`
	RepetitionPenalty float64  `json:"repetition_penalty"`
	Stop              []string `json:"stop,omitempty"`
	StopIDs           []int    `json:"stop_token_ids,omitempty"`
	Logprobs          int      `json:"logprobs"`
	ReturnTokenIDs    bool     `json:"return_token_ids"`
	SkipSpecialTokens bool     `json:"skip_special_tokens"`
	Stream            bool     `json:"stream,omitempty"`
	FollowUpdates     bool     `json:"follow_updates,omitempty"`
}

type completionReply struct {
	Choices []struct {
		Text         string `json:"text"`
		FinishReason string `json:"finish_reason"`
		TokenIDs     []int  `json:"token_ids"`
		// SGLang has used both names.
		ResponseTokenIDs []int `json:"response_token_ids"`
		Logprobs         struct {
			TokenLogprobs []*float64 `json:"token_logprobs"`
		} `json:"logprobs"`
		Moves []move `json:"moves"`
	} `json:"choices"`
	Usage *openai.Usage `json:"usage"`
}

// A move is the worker's report that a reply went on under another adapter.
type move struct {
	Model string `json:"model"`
	From  int    `json:"from"`
}

func topP(call rollout.Call) float64 { return cmp.Or(call.TopP, 1) }

// serverStops returns the stop strings to send: at most the four that vLLM and OpenAI take, and none for a model that
// thinks, since the server would stop in the thinking. [cutAtStop] applies them all to the reply afterwards.
func serverStops(call rollout.Call) []string {
	if call.Think {
		return nil
	}
	return call.Stop[:min(4, len(call.Stop))]
}

func (p TokenPolicy) completion(call rollout.Call, prompt []int) completion {
	c := completion{
		Model:             p.Model,
		Prompt:            prompt,
		MaxTokens:         call.MaxTokens,
		Seed:              call.Seed,
		Temperature:       call.Temperature,
		TopP:              topP(call),
		TopK:              -1,
		RepetitionPenalty: 1,
		Stop:              serverStops(call),
		StopIDs:           p.StopIDs,
		ReturnTokenIDs:    true,
		FollowUpdates:     p.VersionOf != nil,
	}
	if p.Dialect == SGLang { // it would answer an adapter's name with the base model
		c.Model = "default"
		c.LoRA = p.Model
	}
	return c
}

func (p TokenPolicy) complete(ctx context.Context, call rollout.Call, prompt []int) (generation, error) {
	var response completionReply
	if err := p.Server.Post(ctx, "/v1/completions", p.completion(call, prompt), &response); err != nil {
		return generation{}, err
	}
	if len(response.Choices) == 0 {
		return generation{}, errors.New("the reply has no token ids")
	}
	choice := response.Choices[0]
	gen := generation{
		ids:      choice.TokenIDs,
		logprobs: choice.Logprobs.TokenLogprobs,
		text:     choice.Text,
		finish:   choice.FinishReason,
		moves:    choice.Moves,
	}
	if gen.ids == nil {
		gen.ids = choice.ResponseTokenIDs
	}
	gen.reportedTokens = len(gen.ids)
	if response.Usage != nil {
		gen.reportedTokens = response.Usage.CompletionTokens
	}
	if len(gen.logprobs) != len(gen.ids) {
		gen.logprobs = nil // with one missing, none can be matched to its id
	}
	return gen, nil
}
