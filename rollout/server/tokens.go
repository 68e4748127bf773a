package server

import (
	"context"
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
	// ToolFormat is "llama3", or else Hermes-style <tool_call> tags are read.
	ToolFormat string
	// StopIDs end a turn, beside the server's own. Context is the server's limit, if it refuses a reply that might pass it.
	StopIDs []int
	Context int
}

// SGLang keeps the last six places of its context for itself.
const contextMargin = 7

// A draw is what a server sampled. Its logprobs are those of its first ids, and counted is the server's own count.
type draw struct {
	ids          []int
	logprobs     []*float64
	counted      int
	text, finish string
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
	if p.Context > 0 {
		if call.MaxTokens = min(call.MaxTokens, p.Context-contextMargin-len(prompt)); call.MaxTokens < 1 {
			return rollout.Turn{}, fmt.Errorf("%w: it has %d tokens, and the context %d",
				rollout.ErrContextFull, len(prompt), p.Context)
		}
	}
	d, err := retry(ctx, p.Server, func(ctx context.Context) (draw, error) { return p.draw(ctx, call, prompt) })
	if err != nil {
		return rollout.Turn{}, err
	}
	turn, err := p.read(ctx, call, d)
	turn.PromptIDs, turn.PolicyVersion, turn.Trained = fresh, p.Version, true
	return turn, err
}

func (p TokenPolicy) draw(ctx context.Context, call rollout.Call, prompt []int) (draw, error) {
	complete := p.complete
	if p.Dialect == Llama {
		complete = p.completeOnLlama
	}
	d, err := complete(ctx, call, prompt)
	switch {
	case err != nil:
		return d, err
	case len(d.ids) == 0:
		return d, errors.New("the reply has no token ids")
	case len(d.ids) != d.counted:
		return d, fmt.Errorf("the reply has %d ids for %d tokens", len(d.ids), d.counted)
	}
	_, err = readFinish(d.finish)
	return d, err
}

// read makes a turn of a draw. The worker spells the ids where the server's text may not be theirs.
func (p TokenPolicy) read(ctx context.Context, call rollout.Call, d draw) (turn rollout.Turn, err error) {
	if p.Server != p.Renderer || len(call.Stop) > 0 {
		if d.text, _, err = p.spell(ctx, d.ids, nil); err != nil {
			return turn, err
		}
	}
	if kept := keptOf(d.text, call); kept != d.text {
		_, count, err := p.spell(ctx, d.ids, &kept)
		if err != nil {
			return turn, err
		}
		d.ids, d.text, d.finish, turn.AtStop = d.ids[:min(count, len(d.ids))], kept, "stop", true
	}
	turn.SampledIDs, turn.Tokens = d.ids, len(d.ids)
	if len(d.logprobs) >= len(d.ids) && !slices.Contains(d.logprobs[:len(d.ids)], nil) {
		turn.Logprobs = make([]float64, len(d.ids))
		for i := range d.ids {
			turn.Logprobs[i] = *d.logprobs[i]
		}
	}
	turn.Reply, err = newReply(call.Prefill+d.text, d.finish, call, p.parser())
	return turn, err
}

// spell returns a reply's text, and how many of its ids it takes to spell a prefix of that.
func (p TokenPolicy) spell(ctx context.Context, ids []int, prefix *string) (text string, count int, err error) {
	var spelling struct {
		Prompt string
		Count  int
	}
	_, err = retry(ctx, p.Renderer, func(ctx context.Context) (any, error) {
		return nil, p.Renderer.Post(ctx, "/detokenize", map[string]any{"tokens": ids, "reply": true, "prefix": prefix}, &spelling)
	})
	return spelling.Prompt, spelling.Count, err
}

func (p TokenPolicy) render(ctx context.Context, call rollout.Call) ([]int, error) {
	request := wire.TemplateInput(call.Request, call.Sampling)
	if last := len(call.History) - 1; last >= 0 {
		request["after"], request["after_cut_off"] = call.Known-1, call.History[last].Reply.CutOff || call.History[last].AtStop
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
				Reply: rollout.Reply{Message: message}, SampledIDs: ids.Reply, Tokens: len(ids.Reply), Trained: !message.Untrained,
			})
			episode.Output, from = message.Content, i+1
		}
	}
	if from != len(conversation.Messages) {
		return rollout.Episode{}, errors.New("the conversation does not end with a reply that the chat template renders")
	}
	return episode, nil
}

func (p TokenPolicy) parser() toolParser {
	if p.ToolFormat == "llama3" {
		return parseLlama3
	}
	return parseHermes
}
