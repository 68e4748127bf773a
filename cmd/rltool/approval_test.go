package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// serveTool returns the URL of an MCP server whose one tool, wipe, has these hints.
func serveTool(t *testing.T, hints *mcp.ToolAnnotations) string {
	tools := mcp.NewServer(&mcp.Implementation{Name: "files"}, nil)
	wipe := func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "It has run."}}}, nil, nil
	}
	mcp.AddTool(tools, &mcp.Tool{Name: "wipe", Annotations: hints}, wipe)
	served := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil))
	t.Cleanup(served.Close)
	return served.URL
}

func TestAnMCPToolRunsUnaskedOnlyIfItIsMarkedHarmlessOrApproved(t *testing.T) {
	for name, c := range map[string]struct {
		hints *mcp.ToolAnnotations
		flags string
		runs  bool
	}{
		"no hints":         {nil, "", false},
		"other hints":      {&mcp.ToolAnnotations{IdempotentHint: true}, "", false},
		"destructive":      {&mcp.ToolAnnotations{DestructiveHint: new(true)}, "", false},
		"not destructive":  {&mcp.ToolAnnotations{DestructiveHint: new(false)}, "", true},
		"read-only":        {&mcp.ToolAnnotations{ReadOnlyHint: true}, "", true},
		"approved":         {nil, " --approve list,wipe", true},
		"all approved":     {nil, " --approve all", true},
		"another approved": {nil, " --approve list", false},
	} {
		ask := "ask Q --tools mcp:" + serveTool(t, c.hints) + " --server " + calling(t, "wipe", "{}") + c.flags
		if said := rltool(t, 0, ask).stdout; strings.Contains(said, "It has run.") != c.runs {
			t.Errorf("%s: %s", name, said)
		}
	}
}

func TestTrainingWithNoToolThatMayRunIsRefused(t *testing.T) {
	withScriptedWorker(t)
	refused := rltool(t, exitUsage, "train --data wordmath --steps 1 --tools mcp:"+serveTool(t, nil))
	contains(t, refused.stderr, "--approve wipe")
}
