package a2a

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/log"

	"github.com/rltool/rltool/internal/backend/chatapi"
)

const (
	endpointPath      = "/a2a"
	maxContextIDBytes = 256
)

// requestKey carries the request's own context past the SDK, which would let an episode outlive its client.
type requestKey struct{}

// Routes publishes the agent's card and its JSON-RPC endpoint.
// It replies with messages, never tasks, which the SDK would keep for ever.
func Routes(agent chatapi.Agent) []chatapi.Route {
	quiet := slog.New(slog.DiscardHandler)
	conversations := &histories{}
	execute := func(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[protocol.Event, error] {
		return func(yield func(protocol.Event, error) bool) {
			requestCtx := ctx.Value(requestKey{}).(context.Context)
			yield(reply(requestCtx, agent, conversations, call))
		}
	}
	rpc := a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(a2asrv.AgentExecutorFunc(execute), a2asrv.WithLogger(quiet)))
	return []chatapi.Route{
		chatapi.Document(a2asrv.WellKnownAgentCardPath, func(origin string) any { return cardOf(agent, origin) }),
		chatapi.Endpoint(endpointPath, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx := log.AttachLogger(r.Context(), quiet)
			ctx = context.WithValue(ctx, requestKey{}, r.Context())
			rpc.ServeHTTP(w, r.WithContext(ctx))
		})),
	}
}

func reply(
	ctx context.Context, agent chatapi.Agent, conversations *histories, call *a2asrv.ExecutorContext,
) (protocol.Event, error) {
	question := messageText(call.Message)
	switch {
	case slices.ContainsFunc(call.Message.Parts, isFile):
		const reason = "this agent reads text and JSON data, and no files"
		return nil, protocol.NewError(protocol.ErrUnsupportedContentType, reason)
	case strings.TrimSpace(question) == "":
		return nil, protocol.NewError(protocol.ErrInvalidParams, "the message is empty")
	case len(call.ContextID) > maxContextIDBytes:
		reason := fmt.Sprintf("the contextId is over %d bytes", maxContextIDBytes)
		return nil, protocol.NewError(protocol.ErrInvalidParams, reason)
	}
	answer, history, err := agent.Answer(ctx, conversations.get(call.ContextID), question)
	if err != nil {
		return nil, protocol.NewError(protocol.ErrInternalError, err.Error())
	}
	conversations.put(call.ContextID, history)
	task := protocol.TaskInfo{ContextID: call.ContextID}
	return protocol.NewMessageForTask(protocol.MessageRoleAgent, task, protocol.NewTextPart(answer)), nil
}

func isFile(part *protocol.Part) bool {
	return part != nil && (part.Raw() != nil || part.URL() != "")
}

func cardOf(agent chatapi.Agent, origin string) protocol.AgentCard {
	endpoint := protocol.NewAgentInterface(origin+endpointPath, protocol.TransportProtocolJSONRPC)
	skill := protocol.AgentSkill{
		ID:          "answer",
		Name:        "Answer",
		Description: agent.Description,
		Tags:        []string{"questions"},
	}
	c := protocol.AgentCard{
		Name:                agent.Name,
		Description:         agent.Description,
		Version:             "1.0.0",
		SupportedInterfaces: []*protocol.AgentInterface{endpoint},
		DefaultInputModes:   []string{"text/plain", "application/json"},
		DefaultOutputModes:  []string{"text/plain"},
		Skills:              []protocol.AgentSkill{skill},
	}
	if agent.NeedsKey {
		c.SecuritySchemes = protocol.NamedSecuritySchemes{"key": protocol.HTTPAuthSecurityScheme{Scheme: "Bearer"}}
		c.SecurityRequirements = protocol.SecurityRequirementsOptions{{"key": {}}}
	}
	return c
}
