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
	endpointPath       = "/a2a"
	mostContextIDBytes = 256
)

// requestKey carries the request's own context past the SDK, which would let an episode outlive its client.
type requestKey struct{}

// Routes publishes the agent's card and its JSON-RPC endpoint.
// It replies with messages, never tasks, which the SDK would keep for ever.
func Routes(agent chatapi.Agent) []chatapi.Route {
	quiet, kept := slog.New(slog.DiscardHandler), &histories{}
	execute := func(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[protocol.Event, error] {
		return func(yield func(protocol.Event, error) bool) {
			yield(reply(ctx.Value(requestKey{}).(context.Context), agent, kept, call))
		}
	}
	rpc := a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(a2asrv.AgentExecutorFunc(execute), a2asrv.WithLogger(quiet)))
	return []chatapi.Route{
		chatapi.Document(a2asrv.WellKnownAgentCardPath, func(origin string) any { return cardOf(agent, origin) }),
		chatapi.Endpoint(endpointPath, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			rpc.ServeHTTP(w, r.WithContext(context.WithValue(log.AttachLogger(r.Context(), quiet), requestKey{}, r.Context())))
		})),
	}
}

func reply(ctx context.Context, agent chatapi.Agent, kept *histories, call *a2asrv.ExecutorContext) (protocol.Event, error) {
	question := said(call.Message)
	switch {
	case slices.ContainsFunc(call.Message.Parts, func(p *protocol.Part) bool { return p != nil && (p.Raw() != nil || p.URL() != "") }):
		return nil, protocol.NewError(protocol.ErrUnsupportedContentType, "this agent reads text and JSON data, and no files")
	case strings.TrimSpace(question) == "":
		return nil, protocol.NewError(protocol.ErrInvalidParams, "the message is empty")
	case len(call.ContextID) > mostContextIDBytes:
		return nil, protocol.NewError(protocol.ErrInvalidParams, fmt.Sprintf("the contextId is over %d bytes", mostContextIDBytes))
	}
	answer, history, err := agent.Answer(ctx, kept.of(call.ContextID), question)
	if err != nil {
		return nil, protocol.NewError(protocol.ErrInternalError, err.Error())
	}
	kept.put(call.ContextID, history)
	return protocol.NewMessageForTask(protocol.MessageRoleAgent, protocol.TaskInfo{ContextID: call.ContextID}, protocol.NewTextPart(answer)), nil
}

func cardOf(agent chatapi.Agent, origin string) protocol.AgentCard {
	c := protocol.AgentCard{
		Name: agent.Name, Description: agent.Description, Version: "1.0.0",
		SupportedInterfaces: []*protocol.AgentInterface{protocol.NewAgentInterface(origin+endpointPath, protocol.TransportProtocolJSONRPC)},
		DefaultInputModes:   []string{"text/plain", "application/json"},
		DefaultOutputModes:  []string{"text/plain"},
		Skills:              []protocol.AgentSkill{{ID: "answer", Name: "Answer", Description: agent.Description, Tags: []string{"questions"}}},
	}
	if agent.NeedsKey {
		c.SecuritySchemes = protocol.NamedSecuritySchemes{"key": protocol.HTTPAuthSecurityScheme{Scheme: "Bearer"}}
		c.SecurityRequirements = protocol.SecurityRequirementsOptions{{"key": {}}}
	}
	return c
}
