package ollama_test

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/job/ollama"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/wire"
)

const render = `
import json, sys
from rltool_worker.model import download
from rltool_worker.model.round_trip import open_chat
from rltool_worker.protocol import Conversation
specimens = [Conversation(**specimen) for specimen in json.load(sys.stdin)]
chats = {name: open_chat(download.fetch(name, lambda *_: None, weights=False)) for name in sys.argv[1:]}
print(json.dumps({name: [chat.text(s, s.messages) for s in specimens] for name, chat in chats.items()}))`

func TestRealChatTemplatesHaveAnEqualInGo(t *testing.T) {
	var specimens []any
	for _, specimen := range ollama.Specimens() {
		specimens = append(specimens, wire.TemplateInput(specimen, rollout.Sampling{}))
	}
	cmd := exec.CommandContext(t.Context(), testkit.NeedPython(t), "-c", render, "ibm-granite/granite-4.0-350m",
		"HuggingFaceTB/SmolLM2-135M-Instruct")
	input := testkit.Must(json.Marshal(specimens))
	cmd.Dir, cmd.Stdin = filepath.Join(testkit.Root(), "scripts"), strings.NewReader(string(input))
	var rendered map[string][]string
	if err := json.Unmarshal(testkit.Must(cmd.Output()), &rendered); err != nil || len(rendered) != 2 {
		t.Fatal(err)
	}
	for name, texts := range rendered {
		model := ollama.Model{File: "m.gguf", System: `Say "{{ hi }}"`, Stops: []string{"<end>"}, Rendered: texts}
		file, err := ollama.Modelfile(model)
		wanted := []string{
			"FROM ./m.gguf\n", `PARAMETER stop "<end>"`, `SYSTEM """Say "{{ hi }}""""`, "{{ json $tool }}",
		}
		for _, want := range wanted {
			if !strings.Contains(file, want) {
				t.Errorf("%s: %q is missing (%v) from:\n%s", name, want, err, file)
			}
		}
		// A template whose text depends on more than the neighbouring message cannot be followed.
		texts[len(texts)-1] += "turn 5"
		if _, err := ollama.Modelfile(model); err == nil {
			t.Errorf("%s: another prompt passed the check", name)
		}
	}
}

func TestASystemPromptCannotAddInstructions(t *testing.T) {
	if ollama.CheckSystem("a\"\"\" \nFROM other") == nil ||
		ollama.CheckSystem("Quote \"\"\"so\"\"\".\nThen stop.") != nil {
		t.Error("only a line that ends the quotation is refused")
	}
}
