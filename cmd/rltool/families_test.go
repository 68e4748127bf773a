package main

import (
	"strings"
	"testing"
)

// A tiny model learns one episode by heart, in its family's real chat template. It can only get the answer right if
// its call is written, read back and answered in that family's own syntax. With -slow, every syntax has its turn.
func TestATinyModelLearnsToCallAToolInItsOwnDialect(t *testing.T) {
	models := []string{"qwen3_5 qwen3_5_think"}
	if *slow {
		models = append(models, "gemma4_text gemma4_v10", "gpt_oss gptoss", "lfm2 lfm2_2_5",
			"mistral3 mistral_medium_3_5", "llama llama3_2", "qwen3_moe qwen3", "gemma2 gemma", "phi3 phi4_mini")
	}
	const episode = `{"answer": "6", "messages": [{"role": "user", "content": "2*3?"},
		{"role": "assistant", "content": "<think>Hm.</think>", "tool_calls": [{"id": "a", "type": "function",
		"function": {"name": "calculator", "arguments": {"expression": "2*3"}}}]},
		{"role": "tool", "tool_call_id": "a", "content": "6"},
		{"role": "assistant", "content": "<think>Not 5.</think>6"}]}`
	for _, model := range models {
		t.Run(model, func(t *testing.T) {
			inProject(t)
			makeTinyModel(t, strings.Fields(model)...)
			write(t, "one.jsonl", strings.ReplaceAll(episode, "\n", "")+"\n")
			rltool(t, 0, "train --model ./tiny --data one.jsonl --tools calculator --think --algo sft --steps 120 "+
				"--batch 1 --lr 0.005 --decay linear --max-length 4000 --max-tokens 200 --no-eval "+
				"--precision fp32 --out r")
			asked := rltool(t, 0, "ask 2*3? --run r --precision fp32").stdout
			contains(t, asked, "calculator", "Not 5.", "</think>")
			scored := decode(t, rltool(t, 0, "eval r --data one.jsonl --precision fp32 --json").stdout)
			has(t, scored, map[string]any{"correct": 1, "tool_use": 1})
			exported := rltool(t, 0, "export r --out adapter").stdout
			isMultimodal := strings.HasPrefix(model, "qwen3_5") || strings.HasPrefix(model, "mistral3")
			if strings.Contains(exported, "AutoModelForImageTextToText") != isMultimodal {
				t.Errorf("the advice names the wrong class: %s", exported)
			}
		})
	}
}
