package export

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/view/public"
	"github.com/rltool/rltool/internal/view/verdict"
)

// onBase loads an adapter on a base model, given that model's class, any comment, and its name.
const onBase = `from peft import PeftModel
from transformers import %[1]s
%[2]sbase = %[1]s.from_pretrained(%[3]q)
model = PeftModel.from_pretrained(base, ".")`

// An export knows a base model that is a folder only by its own name.
const fillInPath = "# The base model is a local folder, so fill in its path. The adapter names it only as %q.\n"

const inEnvironment = "This model was trained to act in an environment, which is not part of this export. " +
	"The caller must carry out each of its actions, and send back the result: " +
	"a tool message for a tool call, and a user message for a reply in text.\n\n"

// Usage shows how to run an export from within its folder, and names the language of that text.
func (r Result) Usage() (language, text string) {
	if r.RatingGap != nil {
		return "python", r.rewardModelUsage()
	}
	const loaded = "model = %s.from_pretrained(\".\")"
	class := "AutoModelForCausalLM"
	if r.multimodal { // on the text-only class, PEFT would find none of the adapter's layers
		class = "AutoModelForImageTextToText"
	}
	switch r.Format {
	case "adapter":
		if r.localBase != "" {
			comment := fmt.Sprintf(fillInPath, "./"+r.localBase)
			return "python", fmt.Sprintf(onBase, class, comment, "/path/to/"+r.localBase)
		}
		if r.multimodal {
			return "python", fmt.Sprintf(onBase, class, "", r.base)
		}
		return "python", "from peft import AutoPeftModelForCausalLM\n" + fmt.Sprintf(loaded, "AutoPeftModelForCausalLM")
	case "merged":
		return "python", "from transformers import " + class + "\n" + fmt.Sprintf(loaded, class)
	case "gguf":
		return "sh", r.llamaServerCommand()
	}
	return "sh", "ollama create my-model && ollama run my-model"
}

func (r Result) llamaServerCommand() string {
	reasoning := "off"
	if r.think {
		reasoning = "on"
	}
	command := "llama-server --model model.gguf --reasoning " + reasoning
	if !r.quotesArguments {
		return command
	}
	const explanation = "# This model writes a call's arguments as a string. " +
		"llama-server's parser would force an object, and spoil the calls.\n" +
		"# Without it, they come as <tool_call> text, which rltool reads. " +
		"Training with --algo sft,grpo teaches the object.\n"
	return explanation + command + " --skip-chat-parsing"
}

// frontMatter returns the card's YAML header, which the Hugging Face Hub reads.
func (s *source) frontMatter(format string) ([]byte, error) {
	header := map[string]any{
		"pipeline_tag": "text-generation",
		"tags":         append([]string{"rltool", "trl", "lora"}, strings.Split(s.Options.Algo, ",")...),
	}
	if s.Options.TrainsRewardModel() {
		header["pipeline_tag"] = "text-classification"
	}
	if public.OnHub(s.Options.Model) {
		header["base_model"] = s.Options.Model
	}
	switch format {
	case "adapter":
		header["library_name"] = "peft"
	case "merged":
		header["library_name"] = "transformers"
	}
	return yaml.Marshal(header)
}

// card returns the model card, which people upload, so it holds only what is public.
// All that a user wrote is within code fences, so none of it is read as Markdown.
func (s *source) card(result Result) ([]byte, error) {
	o := s.Options
	front, err := s.frontMatter(result.Format)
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
	base := strings.TrimSpace(public.Model(o.Model) + " " + s.ModelRevision)
	format := strings.TrimSpace(result.Format + " " + result.GGUFType)
	facts := fmt.Sprintf("base    %s\ndata    %s\nmethod  %s, %s\nformat  %s",
		base, public.Data(o.Data), o.Algo, weights, format)
	section("", "The base model's licence applies.\n\n", "text", facts)
	language, usage := result.Usage()
	section("## Use\n\n", "From this folder:\n\n", language, usage)
	if language == "python" {
		thinking := "False"
		if o.Think {
			thinking = "True"
		}
		fmt.Fprintf(&card, "The chat template is in this folder. In training it was given `enable_thinking=%s`.\n\n",
			thinking)
	}
	if o.Env != "" {
		card.WriteString(inEnvironment)
	}
	if s.firstMessage != "" {
		section("", "Its first message had this form, where `{question}` is the task and `{...}` varies:\n\n",
			"text", s.firstMessage)
	}
	if o.System != "" {
		section("", "It was trained with this system prompt:\n\n", "text", o.System)
	}
	if s.tools != nil {
		section("", "It was trained with these tools, which the caller must offer and run:\n\n",
			"json", indented(s.tools))
	}
	if o.Env != "" && s.tools != nil {
		fmt.Fprintf(&card, "`%s` has them in the form that `apply_chat_template` takes as `tools`.\n\n", toolsFile)
	}
	if result.RatingGap != nil {
		section("## Scores\n\n", "These are the run's own.\n\n", "text", scores)
	} else {
		section("## Scores\n\n", "These are the run's own, by greedy decoding.\n\n", "text", scores)
		fmt.Fprintf(&card, "On probe prompts, the KL divergence from the trained model "+
			"is %.2g nats a token for this export, and %.2g for the base model.\n\n",
			result.ExportKL, result.BaseKL)
	}
	section("## Options\n\n", "", "json", indented(public.Options(o)))
	return bytes.TrimSuffix(card.Bytes(), []byte("\n")), nil
}

func (s *source) scores() (string, error) {
	if name, err := s.stored.ScoreName(); name != run.After {
		return fmt.Sprintf("This is the checkpoint of step %d. The run's verdict is not about it.", s.stored.Step), err
	}
	result, err := s.stored.Result()
	if errors.Is(err, fs.ErrNotExist) {
		return "The run had not finished, so this checkpoint has no score.", nil
	}
	var text strings.Builder
	verdict.Run(&text, public.Result(result))
	if s.Options.Quant != "none" {
		fmt.Fprintf(&text, "The run trained and scored the base model in %s, "+
			"and this export starts from its full weights.\n", s.Options.Quant)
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
