package server

import (
	"context"
	"errors"
	"strings"

	"github.com/rltool/rltool/rollout"
)

// llama-server answers 500 to a reply with invalid UTF-8 in it, and would again for the same seed.
const drawsForValidText = 16

// completeOnLlama uses llama-server's native route, which alone returns every id. Its text hides control tokens, so it is not read.
func (p TokenPolicy) completeOnLlama(ctx context.Context, call rollout.Call, prompt []int) (d draw, err error) {
	var response struct {
		Tokens        []int  `json:"tokens"`
		Predicted     int    `json:"tokens_predicted"`
		StopType      string `json:"stop_type"`
		Probabilities []struct {
			ID      int      `json:"id"`
			Logprob *float64 `json:"logprob"`
		} `json:"completion_probabilities"`
	}
	request := map[string]any{
		"model": p.Model, "prompt": prompt, "n_predict": call.MaxTokens, "stop": append([]string{}, firstStops(call)...),
		"samplers": []string{"top_p", "temperature"}, "temperature": call.Temperature, "top_p": topP(call), "top_k": -1, "min_p": 0,
		"repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0, "dynatemp_range": 0, "mirostat": 0,
		"return_tokens": true, "n_probs": 1, "post_sampling_probs": false, "cache_prompt": true,
		"response_fields": []string{"tokens", "tokens_predicted", "stop_type", "completion_probabilities"},
	}
	for try := range int64(drawsForValidText) {
		request["seed"] = call.Seed + try
		err = p.Server.Post(ctx, "/completion", request, &response)
		if refused, ok := errors.AsType[refusal](err); !ok || !strings.Contains(refused.message, "Failed to parse input") {
			break
		}
	}
	d = draw{ids: response.Tokens, counted: response.Predicted, finish: map[string]string{"limit": "length"}[response.StopType]}
	// A token that ends inside a character has no entry, and neither has a stop string.
	for i, entry := range response.Probabilities {
		if i >= len(d.ids) || entry.ID != d.ids[i] {
			break
		}
		d.logprobs = append(d.logprobs, entry.Logprob)
	}
	return d, err
}
