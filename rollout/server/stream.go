package server

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/segmentio/encoding/json"

	"github.com/rltool/rltool/rollout"
)

// An event may repeat the ids of the whole prompt.
const maxEventBytes = 64 << 20

// Stream samples a reply, and passes its content to write as it comes. Tool calls are not written: they are only in
// the returned turn. If one is malformed, the whole reply counts as content.
// It tries once, and its turn cannot be trained.
func (p TokenPolicy) Stream(ctx context.Context, call rollout.Call, write func(string)) (rollout.Turn, error) {
	prompt, err := p.render(ctx, rollout.Call{Request: call.Request, Sampling: call.Sampling})
	if err != nil {
		return rollout.Turn{}, err
	}
	request := p.completion(call, prompt)
	stops := call.Stop
	request.Stream = true
	request.Stop = nil
	response, err := p.Server.send(ctx, http.MethodPost, "/v1/completions", request)
	if err != nil {
		return rollout.Turn{}, err
	}
	defer response.Body.Close() // at a stop string, this ends the sampling

	turn := rollout.Turn{Parent: -1, Input: call.Messages, PromptIDs: prompt, PolicyVersion: p.Version}
	var text, written, finish string
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, maxEventBytes)
	for finish == "" {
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
		text += choice.Text
		finish = choice.FinishReason
		turn.Tokens += len(choice.TokenIDs)
		if at := indexOfFirst(text, stops); at < len(text) {
			text, finish = text[:at], "stop"
		}
		if settled := p.settled(text, stops, len(call.Tools) > 0); len(settled) > len(written) {
			write(settled[len(written):])
			written = settled
		}
	}
	if turn.Reply, err = p.readReply(ctx, text, finish, call); err != nil {
		return turn, err
	}
	for i, made := range turn.Reply.ToolCalls {
		turn.Reply.ToolCalls[i].ID = "call_" + rand.Text() // clients take them to be unique for good
		if made.Malformed != "" {
			turn.Reply.Content = text
			turn.Reply.ToolCalls = nil
			break
		}
	}
	// Write what was held back. Leading space is ignored, because a reply with calls has its content trimmed.
	content := strings.TrimLeftFunc(turn.Reply.Content, unicode.IsSpace)
	written = strings.TrimLeftFunc(written, unicode.IsSpace)
	if rest := strings.TrimPrefix(content, written); rest != "" {
		write(rest)
	}
	return turn, nil
}

// settled returns the part of a growing text that will be content, however it goes on.
func (p TokenPolicy) settled(text string, stops []string, tools bool) string {
	marks := stops
	if tools {
		marks = slices.Concat([]string{"<tool_call>", "<|python_tag|>"}, p.CallMarks, stops)
		if p.ToolFormat == "llama3" && strings.HasPrefix(strings.TrimSpace(text), "{") {
			return ""
		}
	}
	end := indexOfFirst(text, marks)
	// Hold back an ending that may grow into a mark.
	for _, mark := range marks {
		for from := max(0, len(text)-len(mark)); from < end; from++ {
			if strings.HasPrefix(mark, text[from:]) {
				end = from
			}
		}
	}
	return strings.TrimRightFunc(text[:end], unicode.IsSpace)
}

// indexOfFirst returns where the first of the marks begins, or the text's length.
func indexOfFirst(text string, marks []string) int {
	first := len(text)
	for _, mark := range marks {
		if at := strings.Index(text, mark); at >= 0 && mark != "" {
			first = min(first, at)
		}
	}
	return first
}
