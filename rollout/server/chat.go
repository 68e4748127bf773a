package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/wire"
)

// go-openai refuses some options by the model's name, so it is shown this one and the real one is overlaid.
const anyModel = "model"

// Chat returns a policy that works with any chat server. Its turns have no ids, so they cannot be trained.
func (c *Client) Chat(model string) rollout.Policy { return &chatPolicy{client: c, model: model} }

type chatPolicy struct {
	client  *Client
	model   string
	refused refusedFields
}

func (p *chatPolicy) Sample(ctx context.Context, call rollout.Call) (rollout.Turn, error) {
	return retry(ctx, p.client, func(ctx context.Context) (rollout.Turn, error) {
		for {
			fields := p.request(call)
			turn, err := p.attempt(ctx, call, fields)
			if !p.refused.learn(err, fields) {
				return turn, err
			}
		}
	})
}

// request returns the fields of a call's request, without those that the model has refused.
func (p *chatPolicy) request(call rollout.Call) map[string]any {
	fields := map[string]any{
		"model":                p.model,
		"messages":             wire.Messages(withPrefill(call)),
		"temperature":          call.Temperature,
		"top_p":                topP(call),
		"seed":                 call.Seed,
		"chat_template_kwargs": wire.TemplateOptions(call.Sampling),
	}
	if p.refused.has("max_tokens") {
		fields["max_completion_tokens"] = call.MaxTokens
	} else { // the older name comes first, since Ollama ignores the newer
		fields["max_tokens"] = call.MaxTokens
	}
	if stops := serverStops(call); len(stops) > 0 {
		fields["stop"] = stops
	}
	if call.Prefill != "" { // a server that cannot continue a message, such as OpenAI's, refuses these
		fields["continue_final_message"] = true
		fields["add_generation_prompt"] = false
	}
	if len(call.Tools) > 0 {
		fields["tools"] = wire.Tools(call.Tools)
	}
	maps.DeleteFunc(fields, func(name string, _ any) bool { return p.refused.has(name) })
	return fields
}

// withPrefill ends a conversation on the start of the reply, which is how a chat API is asked to go on from it.
func withPrefill(call rollout.Call) []rollout.Message {
	if call.Prefill == "" {
		return call.Messages
	}
	start := rollout.Message{Role: rollout.RoleAssistant, Content: strings.TrimRight(call.Prefill, " \t\n")}
	return append(slices.Clip(call.Messages), start)
}

// prependPrefill puts the prefill before a server's text, unless the server has.
func prependPrefill(text string, call rollout.Call) string {
	start := strings.TrimRight(call.Prefill, " \t\n")
	return start + strings.TrimPrefix(text, start)
}

func (p *chatPolicy) attempt(ctx context.Context, call rollout.Call, fields map[string]any) (rollout.Turn, error) {
	e := exchange{fields: fields}
	// go-openai cannot decode arguments that come as an object, which some servers send.
	_, err := p.client.openai.CreateChatCompletion(e.in(ctx), openai.ChatCompletionRequest{Model: anyModel})
	if err != nil && !errors.As(err, new(*json.UnmarshalTypeError)) {
		return rollout.Turn{}, markFiltered(err)
	}
	return p.turn(e.reply, call)
}

func (p *chatPolicy) turn(body []byte, call rollout.Call) (rollout.Turn, error) {
	var response struct {
		Choices []struct {
			Message      *chatMessage
			FinishReason string `json:"finish_reason"`
		}
		Model string
		Usage openai.Usage
	}
	if err := json.Unmarshal(body, &response); err != nil || len(response.Choices) == 0 {
		return rollout.Turn{}, p.noMessage(body)
	}
	choice := response.Choices[0]
	if choice.Message == nil {
		_, err := readFinish(choice.FinishReason) // a filter may withhold the whole message
		return rollout.Turn{}, cmp.Or(err, p.noMessage(body))
	}
	text, reasoned, err := choice.Message.text()
	if err != nil {
		return rollout.Turn{}, err
	}
	reply, err := newReply(prependPrefill(text, call), choice.FinishReason, call, parseHermes)
	if err != nil {
		return rollout.Turn{}, err
	}
	for i, made := range choice.Message.ToolCalls {
		toolCall := made.Function.toolCall()
		toolCall.ID = cmp.Or(made.ID, callID(call, i))
		reply.ToolCalls = append(reply.ToolCalls, toolCall)
	}
	used := response.Usage
	if reasoned && blank(text) && reply.ToolCalls == nil && !reply.CutOff {
		if call.MaxTokens == 0 || used.CompletionTokens < call.MaxTokens {
			return rollout.Turn{}, errOnlyReasoning
		}
		reply.CutOff = true // it thought until the token limit, whatever the server calls that
	}
	// A model that ends its turn at once has written one token.
	absent := choice.Message.Content == nil || string(choice.Message.Content) == "null"
	if absent && text == "" && reply.ToolCalls == nil && !reply.CutOff && used.CompletionTokens != 1 {
		return rollout.Turn{}, notUnderstood("its message has no content")
	}
	model := cmp.Or(response.Model, p.model)
	return rollout.Turn{Reply: reply, Model: model, PromptTokens: used.PromptTokens, Tokens: used.CompletionTokens}, nil
}

func (p *chatPolicy) noMessage(body []byte) error {
	return fmt.Errorf("the reply has no message: %.200s", redactKey(string(body), p.client.config.APIKey))
}

// newReply reads tool calls out of text, where tools were on offer and the text is whole.
func newReply(text, finishReason string, call rollout.Call, parse toolParser) (rollout.Reply, error) {
	cutOff, err := readFinish(finishReason)
	if err != nil {
		return rollout.Reply{}, err
	}
	if kept := cutAtStop(text, call); kept != text {
		text, cutOff = kept, false
	}
	reply := rollout.Reply{Message: rollout.Message{Role: rollout.RoleAssistant, Content: text}, CutOff: cutOff}
	if len(call.Tools) > 0 && !reply.CutOff {
		reply.Content, reply.ToolCalls = parse(text)
		for i := range reply.ToolCalls {
			reply.ToolCalls[i].ID = callID(call, i)
		}
	}
	return reply, nil
}

// cutAtStop returns the text up to the request's first stop string, or up to where its End function says.
func cutAtStop(whole string, call rollout.Call) string {
	from := 0 // stop strings count only after the thinking
	if end := strings.LastIndex(whole, "</think>"); end >= 0 && call.Think {
		answer := strings.TrimLeft(whole[end+len("</think>"):], " \n")
		from = len(whole) - len(answer)
	} else if call.Think && strings.Contains(whole, "<think>") {
		return whole
	}
	text := whole[:from+indexOfFirst(whole[from:], call.Stop)]
	if call.End != nil {
		end := min(max(0, call.End(text)), len(text))
		// A cut loses the end-of-turn token, so none is made only to drop white space.
		if strings.TrimSpace(whole[end:]) != "" {
			return text[:end]
		}
	}
	return text
}

func callID(call rollout.Call, i int) string { return fmt.Sprintf("call_%d_%d", len(call.Messages), i) }
