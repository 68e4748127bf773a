package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/sashabaranov/go-openai"

	"github.com/rltool/rltool/internal/wire"
	"github.com/rltool/rltool/rollout"
)

// go-openai refuses some options by the model's name, so it is shown this one and the real one is overlaid.
const anyModel = "model"

// Chat returns a policy that works with any chat server. Its turns have no ids, so they cannot be trained.
func (c *Client) Chat(model string) rollout.Policy { return &chatPolicy{client: c, model: model} }

type chatPolicy struct {
	client *Client
	model  string
	// strict is set once the server has refused chat_template_kwargs, as OpenAI's does.
	strict atomic.Bool
}

func (p *chatPolicy) Sample(ctx context.Context, call rollout.Call) (rollout.Turn, error) {
	return retry(ctx, p.client, func(ctx context.Context) (rollout.Turn, error) {
		turn, err := p.attempt(ctx, call)
		if refused, ok := errors.AsType[refusal](err); ok && strings.Contains(refused.message, "chat_template_kwargs") {
			p.strict.Store(true)
			return p.attempt(ctx, call)
		}
		return turn, err
	})
}

func (p *chatPolicy) attempt(ctx context.Context, call rollout.Call) (rollout.Turn, error) {
	e := exchange{fields: map[string]any{
		"model": p.model, "temperature": call.Temperature, "messages": wire.Messages(call.Messages),
		"max_tokens": call.MaxTokens, // Ollama ignores its successor, max_completion_tokens
	}}
	request := openai.ChatCompletionRequest{Model: anyModel, TopP: float32(topP(call)), Seed: new(int(call.Seed)), Stop: firstStops(call)}
	if len(call.Tools) > 0 {
		e.fields["tools"] = wire.Tools(call.Tools)
	}
	if !p.strict.Load() {
		request.ChatTemplateKwargs = wire.TemplateOptions(call.Sampling)
	}
	// go-openai cannot decode arguments that come as an object, which some servers send.
	_, err := p.client.openai.CreateChatCompletion(e.in(ctx), request)
	if err != nil && !errors.As(err, new(*json.UnmarshalTypeError)) {
		return rollout.Turn{}, err
	}
	return p.turn(e.reply, call)
}

func (p *chatPolicy) turn(body []byte, call rollout.Call) (rollout.Turn, error) {
	var response struct {
		Choices []struct {
			Message *struct {
				Content   string
				ToolCalls []struct {
					ID       string
					Function writtenCall
				} `json:"tool_calls"`
			}
			FinishReason string `json:"finish_reason"`
		}
		Model string
		Usage openai.Usage
	}
	if err := json.Unmarshal(body, &response); err != nil || len(response.Choices) == 0 || response.Choices[0].Message == nil {
		return rollout.Turn{}, fmt.Errorf("the reply has no message: %.200s", withoutKey(string(body), p.client.config.APIKey))
	}
	choice := response.Choices[0]
	reply, err := newReply(choice.Message.Content, choice.FinishReason, call, parseHermes)
	for i, made := range choice.Message.ToolCalls {
		toolCall := made.Function.toolCall()
		toolCall.ID = cmp.Or(made.ID, callID(call, i))
		reply.ToolCalls = append(reply.ToolCalls, toolCall)
	}
	return rollout.Turn{Reply: reply, Model: cmp.Or(response.Model, p.model), PromptTokens: response.Usage.PromptTokens, Tokens: response.Usage.CompletionTokens}, err
}

// newReply reads tool calls out of text, where tools were on offer and the text is whole.
func newReply(text, finishReason string, call rollout.Call, parse toolParser) (rollout.Reply, error) {
	if err := brokenOff(finishReason); err != nil {
		return rollout.Reply{}, err
	}
	if kept := keptOf(text, call); kept != text {
		text, finishReason = kept, "stop"
	}
	reply := rollout.Reply{Message: rollout.Message{Role: rollout.RoleAssistant, Content: text}, CutOff: finishReason == "length"}
	if len(call.Tools) > 0 && !reply.CutOff {
		reply.Content, reply.ToolCalls = parse(text)
		for i := range reply.ToolCalls {
			reply.ToolCalls[i].ID = callID(call, i)
		}
	}
	return reply, nil
}

// keptOf returns a text up to where the request ends it. White space alone is not worth a cut, which loses the end-of-turn token.
func keptOf(whole string, call rollout.Call) string {
	from := 0
	if end := strings.LastIndex(whole, "</think>"); end >= 0 && call.Think { // nothing that it only considers ends a reply
		from = len(whole) - len(strings.TrimLeft(whole[end+len("</think>"):], " \n"))
	} else if call.Think && strings.Contains(whole, "<think>") {
		return whole
	}
	text := whole[:from+firstOf(whole[from:], call.Stop)]
	if call.End != nil {
		if end := min(max(0, call.End(text)), len(text)); strings.TrimSpace(whole[end:]) != "" {
			return text[:end]
		}
	}
	return text
}

func brokenOff(finishReason string) error {
	if finishReason == "abort" || finishReason == "error" {
		return fmt.Errorf("the reply ended with %q", finishReason)
	}
	return nil
}

func callID(call rollout.Call, i int) string { return fmt.Sprintf("call_%d_%d", len(call.Messages), i) }
