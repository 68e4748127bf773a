package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/anthropics/anthropic-sdk-go/packages/param"

	"github.com/rltool/rltool/rollout"
)

// Anthropic returns a policy that speaks Anthropic's Messages API. Its turns cannot be trained.
func (c *Client) Anthropic(model string) rollout.Policy {
	// The SDK's full client would take credentials from the environment, which may be another server's.
	// A service on its own does not.
	messages := anthropic.NewMessageService(
		option.WithBaseURL(c.root),
		option.WithAPIKey(c.config.APIKey),
		option.WithHTTPClient(exchangeDoer{c.http}),
		option.WithMaxRetries(0),
		option.WithRequestTimeout(cmp.Or(c.config.Timeout, time.Hour)),
	)
	return &anthropicPolicy{client: c, messages: messages, model: model}
}

type anthropicPolicy struct {
	client   *Client
	messages anthropic.MessageService
	model    string
	// omitTemperature is set once the model has refused a temperature, as the newest do.
	omitTemperature atomic.Bool
	// needsBudget is set once it has refused to choose for itself how long to think, as the older ones do.
	needsBudget atomic.Bool
}

func (p *anthropicPolicy) Sample(ctx context.Context, call rollout.Call) (rollout.Turn, error) {
	return retry(ctx, p.client, func(ctx context.Context) (rollout.Turn, error) {
		message, err := p.messages.New(ctx, p.request(call))
		refused, isHTTP := errors.AsType[httpError](err)
		switch {
		case isHTTP && strings.Contains(refused.message, "temperature") && call.Temperature <= 1:
			p.omitTemperature.Store(true)
			message, err = p.messages.New(ctx, p.request(call))
		case isHTTP && strings.Contains(refused.message, "adaptive"):
			p.needsBudget.Store(true)
			message, err = p.messages.New(ctx, p.request(call))
		}
		if err != nil {
			return rollout.Turn{}, markFiltered(err)
		}
		return anthropicTurn(message, call)
	})
}

// minThinkingBudget is the API's own, in tokens.
const minThinkingBudget = 1024

func (p *anthropicPolicy) request(call rollout.Call) anthropic.MessageNewParams {
	call = withAPINames(call)
	request := anthropic.MessageNewParams{Model: p.model, MaxTokens: int64(call.MaxTokens)}
	switch { // a model that thinks takes no temperature
	case call.Think && p.needsBudget.Load():
		request.Thinking = anthropic.ThinkingConfigParamOfEnabled(int64(max(minThinkingBudget, call.MaxTokens/2)))
	case call.Think:
		request.Thinking.OfAdaptive = &anthropic.ThinkingConfigAdaptiveParam{Display: "summarized"}
	case !p.omitTemperature.Load():
		request.Temperature = anthropic.Float(call.Temperature)
	}
	for _, stop := range call.Stop {
		if !blank(stop) {
			request.StopSequences = append(request.StopSequences, stop)
		}
	}
	for _, tool := range call.Tools {
		request.Tools = append(request.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name:        tool.Name,
			Description: anthropic.String(tool.Description),
			InputSchema: param.Override[anthropic.ToolInputSchemaParam](tool.Parameters),
		}})
	}
	// Tool calls get new ids, since another model's may be neither unique nor of the form that this API demands.
	ids := map[string]string{}
	signedThinking := map[int][]anthropic.ContentBlockParamUnion{}
	for i, turn := range earlierReplies(call) {
		signedThinking[i], _ = turn.Echo.([]anthropic.ContentBlockParamUnion)
	}
	for i, message := range withPrefill(call) {
		blocks := slices.Concat(signedThinking[i], anthropicBlocks(message, i, ids))
		role := anthropic.MessageParamRoleUser
		if message.Role == rollout.RoleAssistant {
			role = anthropic.MessageParamRoleAssistant
		}
		switch last := len(request.Messages) - 1; {
		case blocks == nil:
		case message.Role == rollout.RoleSystem:
			request.System = append(request.System, *blocks[0].OfText)
		case last >= 0 && request.Messages[last].Role == role: // the results of parallel calls must come in one message
			request.Messages[last].Content = append(request.Messages[last].Content, blocks...)
		default:
			request.Messages = append(request.Messages, anthropic.MessageParam{Role: role, Content: blocks})
		}
	}
	return request
}

// The API refuses text that is blank.
func blank(text string) bool { return strings.TrimSpace(text) == "" }

// anthropicBlocks converts the message at an index of the conversation. It records in ids the new id of each call.
func anthropicBlocks(message rollout.Message, index int, ids map[string]string) []anthropic.ContentBlockParamUnion {
	var blocks []anthropic.ContentBlockParamUnion
	if message.Role == rollout.RoleTool {
		result := anthropic.NewToolResultBlock(ids[message.ToolCallID], message.Content, message.ToolFailed)
		if blank(message.Content) {
			result.OfToolResult.Content = nil
		}
		return append(blocks, result)
	}
	if !blank(message.Content) {
		blocks = append(blocks, anthropic.NewTextBlock(message.Content))
	}
	for i, call := range message.ToolCalls {
		id := fmt.Sprintf("call_%d_%d", index, i)
		ids[call.ID] = id
		if call.Malformed != "" {
			call.Arguments = "{}"
		}
		name := cmp.Or(call.Name, "unknown")
		blocks = append(blocks, anthropic.NewToolUseBlock(id, json.RawMessage(call.Arguments), name))
	}
	return blocks
}

func anthropicTurn(message *anthropic.Message, asked rollout.Call) (rollout.Turn, error) {
	if message.StopReason == "" {
		return rollout.Turn{}, errors.New("the reply is no message of Anthropic's API")
	}
	cutOff, err := readFinish(string(message.StopReason))
	if err != nil {
		return rollout.Turn{}, err
	}
	used := message.Usage
	turn := rollout.Turn{
		Model:        message.Model,
		Tokens:       int(used.OutputTokens),
		PromptTokens: int(used.InputTokens + used.CacheReadInputTokens + used.CacheCreationInputTokens),
	}
	turn.Reply.Role = rollout.RoleAssistant
	turn.Reply.CutOff = cutOff
	var signedThinking []anthropic.ContentBlockParamUnion
	for _, block := range message.Content {
		turn.Reply.Content += block.Text
		turn.Reply.Thinking += block.Thinking
		switch block.Type {
		case "thinking", "redacted_thinking":
			signedThinking = append(signedThinking, block.ToParam())
		case "tool_use":
			call := writtenCall{Name: block.Name, Arguments: block.Input}.toolCall()
			call.ID = block.ID
			turn.Reply.ToolCalls = append(turn.Reply.ToolCalls, call)
		}
	}
	turn.Echo = signedThinking
	restoreNames(turn.Reply.ToolCalls, asked.Tools)
	if signedThinking != nil && blank(turn.Reply.Content) && turn.Reply.ToolCalls == nil && !cutOff {
		return rollout.Turn{}, errOnlyReasoning
	}
	turn.Reply.Content = prependPrefill(turn.Reply.Content, asked)
	if kept := cutAtStop(turn.Reply.Content, asked); kept != turn.Reply.Content {
		turn.Reply.Content = kept
		turn.Reply.CutOff = false
	}
	return turn, nil
}
