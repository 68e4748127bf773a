package server

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/segmentio/encoding/json"

	"github.com/rltool/rltool/rollout"
)

// Stream draws a reply, and passes its content to write as it comes. Tool calls are only in the turn, and
// where one is malformed, the whole reply is content.
// It tries once, and its turn cannot be trained.
func (p TokenPolicy) Stream(ctx context.Context, call rollout.Call, write func(string)) (rollout.Turn, error) {
	prompt, err := p.render(ctx, rollout.Call{Request: call.Request, Sampling: call.Sampling})
	if err != nil {
		return rollout.Turn{}, err
	}
	request := p.completion(call, prompt)
	stops := call.Stop
	request.Stream, request.Stop = true, nil
	response, err := p.Server.send(ctx, http.MethodPost, "/v1/completions", request)
	if err != nil {
		return rollout.Turn{}, err
	}
	defer response.Body.Close() // at a stop string, this ends the sampling

	turn := rollout.Turn{Parent: -1, Input: call.Messages, PromptIDs: prompt, PolicyVersion: p.Version}
	var text, written, finish string
	for lines := bufio.NewScanner(response.Body); finish == ""; {
		if !lines.Scan() {
			return turn, errors.Join(errors.New("the reply broke off"), lines.Err())
		}
		data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data:"))
		if !isData {
			continue
		}
		var event completionReply
		if err := json.Unmarshal(data, &event); err != nil || len(event.Choices) == 0 {
			return turn, fmt.Errorf("the reply has an event with no choice: %.200s", data)
		}
		choice := event.Choices[0]
		text, finish, turn.Tokens = text+choice.Text, choice.FinishReason, turn.Tokens+len(choice.TokenIDs)
		if at := firstOf(text, stops); at < len(text) {
			text, finish = text[:at], "stop"
		}
		if settled := p.settled(text, stops, len(call.Tools) > 0); len(settled) > len(written) {
			write(settled[len(written):])
			written = settled
		}
	}
	if turn.Reply, err = newReply(text, finish, call, p.parser()); err != nil {
		return turn, err
	}
	for i, made := range turn.Reply.ToolCalls {
		turn.Reply.ToolCalls[i].ID = "call_" + rand.Text() // clients take them to be unique for good
		if made.Malformed != "" {
			turn.Reply.Content, turn.Reply.ToolCalls = text, nil
			break
		}
	}
	// A reply with calls has its content trimmed.
	if rest := strings.TrimPrefix(strings.TrimLeftFunc(turn.Reply.Content, unicode.IsSpace), strings.TrimLeftFunc(written, unicode.IsSpace)); rest != "" {
		write(rest)
	}
	return turn, nil
}

// settled returns the part of a growing text that will be content, however it goes on.
func (p TokenPolicy) settled(text string, stops []string, tools bool) string {
	marks := stops
	if tools {
		marks = append([]string{"<tool_call>", "<|python_tag|>"}, stops...)
		if p.ToolFormat == "llama3" && strings.HasPrefix(strings.TrimSpace(text), "{") {
			return ""
		}
	}
	end := firstOf(text, marks)
	for _, mark := range marks {
		for from := max(0, len(text)-len(mark)); from < end; from++ {
			if strings.HasPrefix(mark, text[from:]) {
				end = from
			}
		}
	}
	return strings.TrimRightFunc(text[:end], unicode.IsSpace)
}

// firstOf returns where the first of the marks begins, or the text's length.
func firstOf(text string, marks []string) int {
	first := len(text)
	for _, mark := range marks {
		if at := strings.Index(text, mark); at >= 0 && mark != "" {
			first = min(first, at)
		}
	}
	return first
}
