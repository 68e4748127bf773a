package testkit

import (
	"encoding/json"
	"os"
	"strings"
)

// actAsExporter writes no weights. Its chat template puts each message after its role.
func actAsExporter(line []byte) {
	var job struct {
		Render []struct {
			Messages []struct {
				Role, Content string
				ToolCalls     []struct {
					Function struct {
						Name      string
						Arguments json.RawMessage
					}
				} `json:"tool_calls"`
			}
		}
	}
	_ = json.Unmarshal(line, &job)
	var texts []string
	for _, conversation := range job.Render {
		var text strings.Builder
		for _, message := range conversation.Messages {
			text.WriteString("\n" + message.Role + ": " + message.Content)
			for _, call := range message.ToolCalls {
				text.WriteString(call.Function.Name + string(call.Function.Arguments))
			}
		}
		texts = append(texts, text.String())
	}
	_ = json.NewEncoder(os.Stdout).Encode(map[string]any{"result": map[string]any{"change": 1, "texts": texts}})
	os.Exit(0)
}
