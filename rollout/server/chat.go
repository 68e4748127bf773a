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
func (c *Client) Chat(model string) rollout.Policy {
	return &chatPolicy{client: c, model: model, ollama: newOllamaRoute()}
}

type chatPolicy struct {
	client  *Client
	model   string
	refused refusedFields
	ollama  *ollamaRoute
}

func (p *chatPolicy) Sample(ctx context.Context, call rollout.Call) (rollout.Turn, error) {
	return retry(ctx, p.client, func(ctx context.Context) (rollout.Turn, error) {
		for {
			turn, err := p.attempt(ctx, call)
			if !errors.Is(err, errAskAnotherWay) {
				return turn, err
			}
		}
	})
}

// errAskAnotherWay says that an attempt has taught something about the server, and is to be made again at once.
var errAskAnotherWay = errors.New("the server has to be asked another way")

func (p *chatPolicy) attempt(ctx context.Context, call rollout.Call) (rollout.Turn, error) {
	if p.ollama.isOpen() {
		return p.askOllama(ctx, call)
	}
	ctx, release := p.ollama.cancelOnceFound(ctx)
	defer release()
	e := exchange{fields: p.request(call)}
	// go-openai cannot decode arguments that come as an object, which some servers send.
	response, err := p.client.openai.CreateChatCompletion(e.in(ctx), openai.ChatCompletionRequest{Model: anyModel})
	if response.SystemFingerprint == ollamaFingerprint {
		p.ollama.found()
	}
	switch {
	case p.ollama.isOpen(), errors.Is(context.Cause(ctx), errAskAnotherWay), p.refused.learn(err, e.fields):
		return rollout.Turn{}, errAskAnotherWay
	case err != nil && !errors.As(err, new(*json.UnmarshalTypeError)):
		return rollout.Turn{}, markFiltered(err)
	}
	return p.turn(e.reply, call)
}

// request returns the fields of a call's request, without those that the model has refused.
func (p *chatPolicy) request(call rollout.Call) map[string]any {
	call = withAPINames(call)
	fields := map[string]any{
		"model":                p.model,
		"messages":             chatMessages(call),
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
	if p.ollama.isBehindProxy.Load() { // it ignores chat_template_kwargs
		fields["reasoning_effort"] = map[bool]string{false: "none", true: "medium"}[call.Think]
	}
	maps.DeleteFunc(fields, func(name string, _ any) bool { return p.refused.has(name) })
	return fields
}

// chatMessages returns the conversation, with what the server wants back of each reply that it gave.
func chatMessages(call rollout.Call) []wire.Message {
	messages := wire.Messages(withPrefill(call))
	for i, turn := range earlierReplies(call) {
		echo, _ := turn.Echo.(chatEcho)
		messages[i].ReasoningContent = echo.reasoningContent
		for j, made := range messages[i].ToolCalls {
			messages[i].ToolCalls[j].ExtraContent = echo.extraByCall[made.ID]
		}
	}
	return messages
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
	text, err := choice.Message.text()
	if err != nil {
		return rollout.Turn{}, err
	}
	reply, err := newReply(prependPrefill(text, call), choice.FinishReason, call)
	if err != nil {
		return rollout.Turn{}, err
	}
	thinking, reasoned := choice.Message.thinking()
	reply.Thinking = thinking
	addCalls(&reply, choice.Message.ToolCalls, call)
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
	return rollout.Turn{
		Reply:        reply,
		Echo:         choice.Message.echo(),
		Model:        cmp.Or(response.Model, p.model),
		PromptTokens: used.PromptTokens,
		Tokens:       used.CompletionTokens,
	}, nil
}

// addCalls gives a reply the calls that the server has left in its text, and those that it has read itself.
func addCalls(reply *rollout.Reply, read []chatCall, call rollout.Call) {
	if mayCall(*reply, call) {
		reply.Content, reply.ToolCalls = parseHermes(reply.Content)
	}
	for _, made := range read {
		toolCall := made.Function.toolCall()
		toolCall.ID = made.ID
		reply.ToolCalls = append(reply.ToolCalls, toolCall)
	}
	nameCalls(reply.ToolCalls, call)
	restoreNames(reply.ToolCalls, call.Tools)
}

func (p *chatPolicy) noMessage(body []byte) error {
	return fmt.Errorf("the reply has no message: %.200s", redactKey(string(body), p.client.config.APIKey))
}
