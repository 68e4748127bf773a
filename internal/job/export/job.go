package export

import (
	"context"
	"errors"
	"io"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/wire"
)

type conversation = map[string]any

// A job is the tensor work of an export, which Python does.
type job struct {
	Model           string         `json:"model"`
	Revision        string         `json:"revision"`
	TrustRemoteCode bool           `json:"trust_remote_code"`
	Adapter         string         `json:"adapter"`
	Out             string         `json:"out"`
	Format          string         `json:"format"`
	GGUFType        string         `json:"gguf_type"`
	Quantizer       string         `json:"quantizer"`
	Probes          []conversation `json:"probes"`
	Render          []conversation `json:"render"`
}

type findings struct {
	Distance, Change float64
	Stops, Texts     []string
	// Replies are the trained model's to the probes.
	Replies    []string
	ToolFormat string `json:"tool_format"`
	Multimodal bool
	// GenericOn is set for a reward model whose family has no classifier in transformers. It names the family's class.
	GenericOn string `json:"generic_on"`
}

var probeQuestions = []string{
	"A crate holds 346 bolts. How many bolts are in 27 crates?",
	"Why is the sea salty?",
	"Écris une phrase sur l'automne, puis compte ses mots.",
}

// probes puts the questions as the run would.
func (s *source) probes() (probes []conversation) {
	for _, question := range probeQuestions {
		prompt := dataset.Problem{Question: question}.Prompt(s.Options.System)
		probes = append(probes, s.conversation(rollout.Request{Messages: prompt, Tools: s.tools}))
	}
	return probes
}

func (s *source) conversation(request rollout.Request) conversation {
	return wire.TemplateInput(request, rollout.Sampling{Think: s.Options.Think})
}

func (j job) run(ctx context.Context, named string, show *display.Display) (findings, error) {
	defer show.Clear()
	interpreter, err := python.Find(ctx, named, func(status string) { show.Printf("%s", status) })
	if err != nil {
		return findings{}, err
	}
	cmd, err := python.Module(ctx, interpreter, "rltool_worker.export")
	if err != nil {
		return findings{}, err
	}
	process, err := python.Start("the export", cmd, io.Discard)
	if err != nil {
		return findings{}, err
	}
	defer process.Stop()
	show.Printf("Loading %s", j.Model)
	downloaded := show.Download()
	for err = process.Send(j); err == nil; {
		var message struct {
			Download                 *struct{ Done, Total int }
			Status, Refusal, Failure string
			Result                   *findings
		}
		switch err = process.Receive(ctx, &message); {
		case message.Result != nil:
			return *message.Result, nil
		case message.Refusal != "":
			err = usage.Errorf("%s", message.Refusal)
		case message.Failure != "":
			err = errors.New(message.Failure)
		case message.Download != nil:
			downloaded(message.Download.Done, message.Download.Total)
		case message.Status != "":
			show.Printf("%s", message.Status)
		}
	}
	return findings{}, err
}
