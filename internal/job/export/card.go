package export

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rltool/rltool/internal/view/public"
	"github.com/rltool/rltool/internal/view/verdict"
)

// withLocalBase loads an adapter whose base model is a folder, which the export knows only by its own name.
const withLocalBase = `from peft import PeftModel
from transformers import AutoModelForCausalLM
# The base model is a local folder, so fill in its path. AutoPeftModelForCausalLM looks for it only at %q.
base = AutoModelForCausalLM.from_pretrained(%q)
model = PeftModel.from_pretrained(base, ".")`

// Usage shows how to run an export from within its folder, and names the language of that text.
func (r Result) Usage() (language, text string) {
	const loaded = "model = %s.from_pretrained(\".\")"
	switch r.Format {
	case "adapter":
		if r.localBase != "" {
			return "python", fmt.Sprintf(withLocalBase, "./"+r.localBase, "/path/to/"+r.localBase)
		}
		return "python", "from peft import AutoPeftModelForCausalLM\n" + fmt.Sprintf(loaded, "AutoPeftModelForCausalLM")
	case "merged":
		return "python", "from transformers import AutoModelForCausalLM\n" + fmt.Sprintf(loaded, "AutoModelForCausalLM")
	case "gguf":
		text = "llama-server --model model.gguf --reasoning " + map[bool]string{true: "on", false: "off"}[r.think]
		if r.quotesArguments {
			text = "# This model writes a call's arguments as a string. llama-server's parser would force an object, and spoil the calls.\n" +
				"# Without it, they come as <tool_call> text, which rltool reads. Training with --algo sft,grpo teaches the object.\n" + text + " --skip-chat-parsing"
		}
		return "sh", text
	}
	return "sh", "ollama create my-model && ollama run my-model"
}

// card returns the model card, which people upload, so it holds only what is public. All that a user wrote is within fences.
func (s *source) card(result Result) ([]byte, error) {
	o := s.Options
	header := map[string]any{"pipeline_tag": "text-generation", "tags": append([]string{"rltool", "trl", "lora"}, strings.Split(o.Algo, ",")...)}
	if public.OnHub(o.Model) {
		header["base_model"] = o.Model
	}
	if library := map[string]string{"adapter": "peft", "merged": "transformers"}[result.Format]; library != "" {
		header["library_name"] = library
	}
	front, err := yaml.Marshal(header)
	if err != nil {
		return nil, err
	}
	scores, err := s.scores()
	if err != nil {
		return nil, err
	}
	var card bytes.Buffer
	fmt.Fprintf(&card, "---\n%s---\n\n# A model trained with rltool\n\n", front)
	section := func(title, text, language, body string) {
		fence := "```"
		for strings.Contains(body, fence) {
			fence += "`"
		}
		fmt.Fprintf(&card, "%s%s%s%s\n%s\n%[3]s\n\n", title, text, fence, language, strings.TrimRight(body, "\n"))
	}
	weights := "all weights"
	if o.LoRARank > 0 {
		weights = fmt.Sprint("LoRA of rank ", o.LoRARank)
	}
	section("", "The base model's licence applies.\n\n", "text", fmt.Sprintf("base    %s\ndata    %s\nmethod  %s, %s\nformat  %s",
		strings.TrimSpace(public.Model(o.Model)+" "+s.ModelRevision), public.Data(o.Data), o.Algo,
		weights, strings.TrimSpace(result.Format+" "+result.GGUFType)))
	language, usage := result.Usage()
	section("## Use\n\n", "From this folder:\n\n", language, usage)
	if language == "python" {
		fmt.Fprintf(&card, "The chat template is in this folder. In training it was given `enable_thinking=%s`.\n\n", map[bool]string{true: "True", false: "False"}[o.Think])
	}
	if o.System != "" {
		section("", "It was trained with this system prompt:\n\n", "text", o.System)
	}
	if s.tools != nil {
		section("", "It was trained with these tools, which the caller must offer and run:\n\n", "json", indented(s.tools))
	}
	section("## Scores\n\n", "These are the run's own, by greedy decoding.\n\n", "text", scores)
	fmt.Fprintf(&card, "On probe prompts, the KL divergence from the trained model is %.2g nats a token for this export, and %.2g for the base model.\n\n",
		result.ExportKL, result.BaseKL)
	section("## Options\n\n", "", "json", indented(public.Options(o)))
	return bytes.TrimSuffix(card.Bytes(), []byte("\n")), nil
}

func (s *source) scores() (string, error) {
	result, err := s.stored.Result()
	if errors.Is(err, fs.ErrNotExist) {
		return "The run had not finished, so this checkpoint has no score.", nil
	}
	var text strings.Builder
	verdict.Run(&text, public.Result(result))
	if s.Options.Quant != "none" {
		fmt.Fprintf(&text, "The run trained and scored the base model in %s, and this export starts from its full weights.\n", s.Options.Quant)
	}
	return text.String(), err
}

func indented(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(value) // it was read from JSON
	return text.String()
}
