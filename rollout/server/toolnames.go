package server

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"

	"github.com/rltool/rltool/rollout"
)

// OpenAI and Anthropic take no dot in a tool's name, and no long name. MCP allows both.
var notInAPIName = regexp.MustCompile(`[^\w-]`)

const maxAPIName = 64

// apiName returns a name that they take. A checksum keeps it apart from other tools' names.
func apiName(name string) string {
	plain := notInAPIName.ReplaceAllString(name, "_")
	if plain == name && len(name) <= maxAPIName {
		return name
	}
	checksum := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(name)))
	return plain[:min(len(plain), maxAPIName-len(checksum))] + checksum
}

// withAPINames returns the call with such names in its tools and its earlier calls.
func withAPINames(call rollout.Call) rollout.Call {
	call.Tools = slices.Clone(call.Tools)
	for i, tool := range call.Tools {
		call.Tools[i].Name = apiName(tool.Name)
	}
	call.Messages = slices.Clone(call.Messages)
	for i, message := range call.Messages {
		calls := slices.Clone(message.ToolCalls)
		for j, made := range calls {
			calls[j].Name = apiName(made.Name)
		}
		call.Messages[i].ToolCalls = calls
	}
	return call
}

// restoreNames gives a reply's calls the tools' own names again.
func restoreNames(calls []rollout.ToolCall, tools []rollout.ToolSpec) {
	for i, made := range calls {
		for _, tool := range tools {
			if apiName(tool.Name) == made.Name {
				calls[i].Name = tool.Name
			}
		}
	}
}
