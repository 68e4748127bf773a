package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/wire"
)

// A Dialect is a server's way to take and return ids.
type Dialect string

// The dialects. The worker speaks vLLM's, which is also what an empty one means.
const (
	VLLM   Dialect = "vllm"
	SGLang Dialect = "sglang"
	Llama  Dialect = "llama"
)

// A TokenPolicy samples ids, so its turns can be trained.
type TokenPolicy struct {
	Server  *Client
	Dialect Dialect
	// Renderer is the worker, which turns messages into ids.
	Renderer *Client
	// Model names a loaded adapter or the base model, which for SGLang has no name. Version is stamped on each turn.
	Model   string
	Version int
	// VersionOf gives the version of a later adapter. If it is set, the worker's server moves a reply that is under
	// way on to each one that is loaded.
	VersionOf func(model string) int
	// ToolFormat names the model's syntax for tool calls, and a call begins with one of CallMarks. The renderer reads
	// all but "llama3" and "hermes", which is also what an empty one means.
	ToolFormat string
	CallMarks  []string
	// StopIDs end a turn, beside the server's own.
	StopIDs []int
	// Context is the server's context length. It is set only if the server refuses a request that might exceed it.
	Context int
}

// SGLang keeps the last six places of its context for itself.
const contextMargin = 7

// A generation is what a server sampled.
type generation struct {
	ids []int
	// logprobs belong to the first ids. There may be fewer of them than ids.
	logprobs []*float64
	// reportedTokens is the server's own count, which must equal len(ids).
	reportedTokens int
	text           string
	finish         string
	moves          []move
}

// Sample renders only the messages that are new. Earlier turns keep the ids that were sampled,
// because text that is decoded and encoded again need not give the same ones.
func (p TokenPolicy) Sample(ctx context.Context, call rollout.Call) (rollout.Turn, error) {
	newIDs, err := retry(ctx, p.Renderer, func(ctx context.Context) ([]int, error) { return p.render(ctx, call) })
	if err != nil {
		return rollout.Turn{}, err
	}
	var prompt []int
	for _, turn := range call.History {
		prompt = append(prompt, turn.PromptIDs...)
		prompt = append(prompt, turn.SampledIDs...)
	}
	prompt = append(prompt, newIDs...)
	if p.Context > 0 {
		call.MaxTokens = min(call.MaxTokens, p.Context-contextMargin-len(prompt))
		if call.MaxTokens < 1 {
			return rollout.Turn{}, fmt.Errorf("%w: it has %d tokens, and the context %d",
				rollout.ErrContextFull, len(prompt), p.Context)
		}
	}
	gen, err := retry(ctx, p.Server, func(ctx context.Context) (generation, error) {
		return p.generate(ctx, call, prompt)
	})
	if err != nil {
		return rollout.Turn{}, err
	}
	turn, err := p.newTurn(ctx, call, gen)
	turn.PromptIDs = newIDs
	turn.PolicyVersion = p.Version
	for _, move := range gen.moves {
		if move.From < turn.Tokens { // a stop string may have cut the rest off
			turn.Moves = append(turn.Moves, rollout.Move{From: move.From, PolicyVersion: p.VersionOf(move.Model)})
		}
	}
	turn.Trained = true
	return turn, err
}

// generate asks the server once, and checks that its reply is whole.
func (p TokenPolicy) generate(ctx context.Context, call rollout.Call, prompt []int) (generation, error) {
	complete := p.complete
	if p.Dialect == Llama {
		complete = p.completeOnLlama
	}
	gen, err := complete(ctx, call, prompt)
	switch {
	case err != nil:
		return gen, err
	case len(gen.ids) == 0:
		return gen, errors.New("the reply has no token ids")
	case len(gen.ids) != gen.reportedTokens:
		return gen, fmt.Errorf("the reply has %d ids for %d tokens", len(gen.ids), gen.reportedTokens)
	}
	_, err = readFinish(gen.finish)
	return gen, err
}

// newTurn makes a turn of a generation. Where the server's text may not match its ids, the worker decodes them.
func (p TokenPolicy) newTurn(ctx context.Context, call rollout.Call, gen generation) (turn rollout.Turn, err error) {
	if p.Server != p.Renderer || len(call.Stop) > 0 {
		if gen.text, _, err = p.detokenize(ctx, gen.ids, nil); err != nil {
			return turn, err
		}
	}
	if kept := cutAtStop(gen.text, call); kept != gen.text {
		_, count, err := p.detokenize(ctx, gen.ids, &kept)
		if err != nil {
			return turn, err
		}
		gen.ids = gen.ids[:min(count, len(gen.ids))]
		gen.text = kept
		gen.finish = "stop"
		turn.AtStop = true
	}
	turn.SampledIDs = gen.ids
	turn.Tokens = len(gen.ids)
	if len(gen.logprobs) >= len(gen.ids) && !slices.Contains(gen.logprobs[:len(gen.ids)], nil) {
		turn.Logprobs = make([]float64, len(gen.ids))
		for i := range gen.ids {
			turn.Logprobs[i] = *gen.logprobs[i]
		}
	}
	turn.Reply, err = p.readReply(ctx, call.Prefill+gen.text, gen.finish, call)
	return turn, err
}

// detokenize returns a reply's text, and how many of its ids it takes to spell a prefix of that.
func (p TokenPolicy) detokenize(ctx context.Context, ids []int, prefix *string) (text string, count int, err error) {
	var response struct {
		Prompt string
		Count  int
	}
	request := map[string]any{"tokens": ids, "reply": true, "prefix": prefix}
	_, err = retry(ctx, p.Renderer, func(ctx context.Context) (any, error) {
		return nil, p.Renderer.Post(ctx, "/detokenize", request, &response)
	})
	return response.Prompt, response.Count, err
}

// render returns the ids of the messages that the call's history does not cover.
func (p TokenPolicy) render(ctx context.Context, call rollout.Call) ([]int, error) {
	request := wire.TemplateInput(call.Request, call.Sampling)
	tokenize := func() ([]int, error) {
		var reply struct{ Tokens []int }
		err := p.Renderer.Post(ctx, "/tokenize", request, &reply)
		return reply.Tokens, err
	}
	if len(call.History) > 0 {
		last := call.History[len(call.History)-1]
		request["after"] = call.Known - 1
		request["after_cut_off"] = last.Reply.CutOff || last.AtStop
		return tokenize()
	}
	// The episodes of a group mostly begin alike.
	key, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	ids, err := rollout.OncePerGroup(ctx, string(key), tokenize)
	return slices.Clone(ids), err
}

// Transcribe returns the episode in which the policy would have sampled the conversation's replies.
func (p TokenPolicy) Transcribe(
	ctx context.Context, conversation rollout.Request, sampling rollout.Sampling,
) (rollout.Episode, error) {
	var response struct {
		Turns []struct{ Prompt, Reply []int }
	}
	if err := p.Renderer.Post(ctx, "/transcribe", wire.TemplateInput(conversation, sampling), &response); err != nil {
		return rollout.Episode{}, err
	}
	episode := rollout.Episode{Stop: rollout.StopAnswer}
	from := 0 // the first message that no turn holds yet
	for i, message := range conversation.Messages {
		n := len(episode.Turns)
		if message.Role != rollout.RoleAssistant || i == 0 || n >= len(response.Turns) {
			continue
		}
		ids := response.Turns[n]
		episode.Turns = append(episode.Turns, rollout.Turn{
			Parent:     n - 1,
			Input:      conversation.Messages[from:i],
			PromptIDs:  ids.Prompt,
			Reply:      rollout.Reply{Message: message},
			SampledIDs: ids.Reply,
			Tokens:     len(ids.Reply),
			Trained:    !message.Untrained,
		})
		episode.Output = message.Content
		from = i + 1
	}
	if from != len(conversation.Messages) {
		err := errors.New("the conversation does not end with a reply that the chat template renders")
		return rollout.Episode{}, err
	}
	return episode, nil
}
