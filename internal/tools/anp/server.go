package anp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/rltool/rltool/internal/backend/chatapi"
)

const (
	descriptionPath = "/ad.json"
	endpointPath    = "/anp"
)

// JSON-RPC's error codes.
const (
	parseError     = -32700
	invalidRequest = -32600
	methodNotFound = -32601
	invalidParams  = -32602
	serverError    = -32000
)

type object = map[string]any

// Routes publishes a discovery list, the agent's description, and the one method that this describes.
func Routes(agent chatapi.Agent) []chatapi.Route {
	return []chatapi.Route{
		chatapi.Document(listPath, func(origin string) any { return listOf(agent, origin) }),
		chatapi.Document(descriptionPath, func(origin string) any { return descriptionOf(agent, origin) }),
		chatapi.Endpoint(endpointPath, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			response, wanted := respond(r.Context(), agent, r.Body)
			if !wanted {
				w.WriteHeader(http.StatusNoContent)
				return
			}
			response.Version = "2.0"
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(response) // it fails only if the client has gone
		})),
	}
}

// respond answers one JSON-RPC request. For a notification it runs nothing, since nobody would read the answer.
func respond(ctx context.Context, agent chatapi.Agent, body io.Reader) (response message, wanted bool) {
	var (
		raw     json.RawMessage
		request message
		params  struct{ Question string }
	)
	refuse := func(code int, format string, args ...any) (message, bool) {
		return message{ID: request.ID, Error: &fault{Code: code, Message: fmt.Sprintf(format, args...)}}, true
	}
	switch err := json.NewDecoder(body).Decode(&raw); {
	case err != nil:
		return refuse(parseError, "the body cannot be read as JSON: %v", err)
	case json.Unmarshal(raw, &request) != nil || request.Version != "2.0" || request.Method == "":
		return refuse(invalidRequest, "the body must be one JSON-RPC 2.0 request")
	case request.ID == nil:
		return message{}, false
	case request.Method != "ask":
		return refuse(methodNotFound, "there is no method %.60q; use ask", request.Method)
	case json.Unmarshal(request.Params, &params) != nil || strings.TrimSpace(params.Question) == "":
		return refuse(invalidParams, `the params must be {"question": TEXT}`)
	}
	answer, _, err := agent.Answer(ctx, nil, params.Question)
	if err != nil {
		return refuse(serverError, "%v", err)
	}
	return message{ID: request.ID, Result: json.RawMessage(jsonText(answer))}, true
}

func listOf(agent chatapi.Agent, origin string) object {
	return object{
		"@context": object{"@vocab": "https://schema.org/", "ad": "https://agent-network-protocol.com/ad#"},
		"@type":    "CollectionPage",
		"url":      origin + listPath,
		"items":    []object{{"@type": "ad:AgentDescription", "name": agent.Name, "@id": origin + descriptionPath}},
	}
}

func descriptionOf(agent chatapi.Agent, origin string) object {
	security := object{"scheme": "nosec", "in": "auto"}
	if agent.NeedsKey {
		security = object{"scheme": "bearer", "in": "header", "name": "Authorization"}
	}
	text := object{"type": "string"}
	ask := object{
		"name":           "ask",
		"description":    agent.Description,
		"paramStructure": "by-name",
		"params": []object{{
			"name":        "question",
			"description": "The question, complete in itself.",
			"required":    true,
			"schema":      text,
		}},
		"result": object{"name": "answer", "schema": text},
	}
	openRPC := object{
		"openrpc": "1.3.2",
		"info":    object{"title": agent.Name, "version": "1.0.0"},
		"servers": []object{{"name": agent.Name, "url": origin + endpointPath}},
		"methods": []object{ask},
	}
	return object{
		"protocolType":        "ANP",
		"protocolVersion":     "1.0.0",
		"type":                "AgentDescription",
		"url":                 origin + descriptionPath,
		"name":                agent.Name,
		"description":         agent.Description,
		"securityDefinitions": object{"access": security},
		"security":            "access",
		"interfaces": []object{{
			"type":        "StructuredInterface",
			"protocol":    "openrpc",
			"description": agent.Description,
			"content":     openRPC,
		}},
	}
}
