package a2a

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
)

const (
	pollInterval  = 200 * time.Millisecond
	cancelTimeout = 2 * time.Second
)

// A conversation is one episode's exchange of messages with a remote agent.
type conversation struct {
	client *a2aclient.Client

	mu sync.Mutex
	// next is where the next message belongs. It names a task only while that waits for input.
	next protocol.TaskInfo
}

func (c *conversation) send(ctx context.Context, text string) (string, error) {
	c.mu.Lock()
	message := protocol.NewMessageForTask(protocol.MessageRoleUser, c.next, protocol.NewTextPart(text))
	c.next.TaskID = ""
	c.mu.Unlock()
	result, err := c.client.SendMessage(ctx, &protocol.SendMessageRequest{Message: message})
	if err != nil {
		return "", err
	}
	task, isTask := result.(*protocol.Task)
	if !isTask {
		c.setNext(result.TaskInfo().ContextID, "")
		return messageText(result.(*protocol.Message)), nil
	}
	c.setNext(task.ContextID, "")
	if task, err = c.await(ctx, task); err != nil {
		return "", err
	}
	switch status := messageText(task.Status.Message); task.Status.State {
	case protocol.TaskStateCompleted:
		return cmp.Or(artifactText(task), status, lastReply(task)), nil
	case protocol.TaskStateInputRequired:
		c.setNext(task.ContextID, task.ID)
		return "The agent needs more, in your next message: " + cmp.Or(status, lastReply(task)), nil
	default:
		state := strings.ToLower(strings.TrimPrefix(task.Status.State.String(), "TASK_STATE_"))
		return "", fmt.Errorf("the agent's task ended as %s: %s", state, cmp.Or(status, "it gave no reason"))
	}
}

// setNext records the context that the next message belongs to, and the task that waits for it, if any.
func (c *conversation) setNext(contextID string, waiting protocol.TaskID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.next = protocol.TaskInfo{ContextID: cmp.Or(contextID, c.next.ContextID), TaskID: waiting}
}

// await polls a task that the agent returned unfinished, and cancels it if the call is given up.
func (c *conversation) await(ctx context.Context, task *protocol.Task) (_ *protocol.Task, err error) {
	id := task.ID
	for task.Status.State == protocol.TaskStateSubmitted || task.Status.State == protocol.TaskStateWorking {
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
			task, err = c.client.GetTask(ctx, &protocol.GetTaskRequest{ID: id})
		}
		if ctx.Err() != nil {
			cancelCtx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
			_, _ = c.client.CancelTask(cancelCtx, &protocol.CancelTaskRequest{ID: id}) // not every agent can
			stop()
			return nil, context.Cause(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	return task, nil
}

func artifactText(task *protocol.Task) string {
	var parts protocol.ContentParts
	for _, artifact := range task.Artifacts {
		if artifact != nil {
			parts = append(parts, artifact.Parts...)
		}
	}
	return textOf(parts)
}

func lastReply(task *protocol.Task) string {
	for _, message := range slices.Backward(task.History) {
		if message != nil && message.Role == protocol.MessageRoleAgent {
			return messageText(message)
		}
	}
	return ""
}

func messageText(message *protocol.Message) string {
	if message == nil {
		return ""
	}
	return textOf(message.Parts)
}

// textOf joins the parts as text. For a file it gives the URL, and never fetches it.
func textOf(parts protocol.ContentParts) string {
	var lines []string
	for _, part := range parts {
		if part == nil {
			continue
		}
		switch content := part.Content.(type) {
		case protocol.Text:
			lines = append(lines, string(content))
		case protocol.Data:
			text, _ := json.Marshal(content.Value) // it was read from JSON
			lines = append(lines, string(text))
		case protocol.URL:
			lines = append(lines, string(content))
		default:
			lines = append(lines, "[content that is not text]")
		}
	}
	return strings.Join(lines, "\n")
}
