package server

import (
	"context"
	"errors"
	"math"
	"strings"

	"github.com/rltool/rltool/rollout"
)

// llama-server answers 500 to a reply with invalid UTF-8 in it, and would again for the same seed.
const maxTriesForValidText = 16

// completeOnLlama uses llama-server's native route, the only one that returns every id.
// The route's text hides control tokens, so it is not read.
func (p TokenPolicy) completeOnLlama(ctx context.Context, call rollout.Call, prompt []int) (gen generation, err error) {
	var response struct {
		Tokens        []int  `json:"tokens"`
		Predicted     int    `json:"tokens_predicted"`
		StopType      string `json:"stop_type"`
		Probabilities []struct {
			ID      int      `json:"id"`
			Logprob *float64 `json:"logprob"`
			// Prob takes its place under post_sampling_probs.
			Prob float64 `json:"prob"`
		} `json:"completion_probabilities"`
	}
	// Otherwise the logprobs would be from before temperature and top-p.
	reshaped := call.Temperature != 0 && (call.Temperature != 1 || topP(call) != 1)
	request := map[string]any{
		"model":               p.Model,
		"prompt":              prompt,
		"n_predict":           call.MaxTokens,
		"stop":                append([]string{}, serverStops(call)...), // a list, never null
		"samplers":            []string{"temperature", "top_p"},         // the order of the other servers
		"temperature":         call.Temperature,
		"top_p":               topP(call),
		"top_k":               -1,
		"min_p":               0,
		"repeat_penalty":      1,
		"presence_penalty":    0,
		"frequency_penalty":   0,
		"dynatemp_range":      0,
		"mirostat":            0,
		"return_tokens":       true,
		"n_probs":             1,
		"post_sampling_probs": reshaped,
		"cache_prompt":        true,
		"response_fields":     []string{"tokens", "tokens_predicted", "stop_type", "completion_probabilities"},
	}
	for try := range int64(maxTriesForValidText) {
		request["seed"] = call.Seed + try
		err = p.Server.Post(ctx, "/completion", request, &response)
		refused, isHTTP := errors.AsType[httpError](err)
		if !isHTTP || !strings.Contains(refused.message, "Failed to parse input") {
			break
		}
	}
	gen = generation{ids: response.Tokens, reportedTokens: response.Predicted}
	if response.StopType == "limit" {
		gen.finish = "length"
	}
	// A token that ends inside a character has no entry, and neither has a stop string.
	for i, entry := range response.Probabilities {
		if i >= len(gen.ids) || entry.ID != gen.ids[i] {
			break
		}
		if reshaped && entry.Prob > 0 {
			entry.Logprob = new(math.Log(entry.Prob))
		}
		gen.logprobs = append(gen.logprobs, entry.Logprob)
	}
	return gen, err
}
