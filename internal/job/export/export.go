// Package export writes a run's result for other tools, and keeps it only if it behaves as the run does.
package export

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/rltool/rltool/internal/agents/demo"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/job/ollama"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/internal/view/public"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/tool"
)

// Formats and GGUFTypes are the choices, each list with its default first.
var (
	Formats   = []string{"adapter", "merged", "gguf", "ollama"}
	GGUFTypes = []string{"f16", "q8_0", "q4_k_m"}
)

// Options are the flags of "rltool export". GGUFType is empty unless it was given.
type Options struct {
	Format, GGUFType, Out, Python string
	TrustRemoteCode               bool
}

// A Result is an export that passed its check.
type Result struct {
	Out      string `json:"out"`
	Format   string `json:"format"`
	GGUFType string `json:"gguf_type,omitempty"`
	Bytes    int64  `json:"bytes"`
	// ExportKL and BaseKL are the KL divergences from the trained model on the probe prompts, in nats a token.
	ExportKL float64 `json:"export_kl"`
	BaseKL   float64 `json:"base_kl"`
	// RatingGap takes their place for a reward model: the most by which a rating of the export differs from the run's.
	RatingGap *float64 `json:"rating_gap,omitempty"`

	genericOn                          string
	think, quotesArguments, multimodal bool
	base                               string
	// localBase is the name of the base model's folder, or empty for a model on the Hub.
	localBase string
}

// Granite writes a call's arguments as a string until it is taught otherwise, though its template has an object.
var quotedArguments = regexp.MustCompile(`"arguments":\s*"`)

// A source is what an export needs to know of its run.
type source struct {
	stored        *session.Run
	adapter       string
	tools         []rollout.ToolSpec
	Options       config.Options
	ModelRevision string
	DataSystem    string
	DataTools     string
	AgentTools    string
	// firstMessage is the form in which an environment stated its tasks.
	firstMessage string
}

// Run exports a run's result, or one of its checkpoints. On any failure it leaves nothing behind.
func Run(ctx context.Context, ref run.Ref, o Options, show *display.Display) (Result, error) {
	s, err := open(ref)
	if err != nil {
		return Result{}, err
	}
	job, err := s.job(&o)
	if err != nil {
		return Result{}, err
	}
	defer run.RemoveIfEmpty(run.AbsentFolders(o.Out))
	out, err := run.Create(o.Out)
	if err != nil {
		return Result{}, err
	}
	if job.Out, err = os.MkdirTemp(o.Out, "unchecked-"); err != nil {
		return Result{}, usage.Errorf("--out must name a folder that can be written: %w", err)
	}
	defer os.RemoveAll(job.Out)

	found, err := job.run(ctx, o.Python, show)
	if err != nil {
		return Result{}, err
	}
	result := Result{
		multimodal: found.Multimodal,
		base:       s.Options.Model,
		Out:        o.Out,
		Format:     o.Format,
		GGUFType:   o.GGUFType,
		ExportKL:   found.Distance,
		BaseKL:     found.Change,
		think:      s.Options.Think,
	}
	if s.Options.TrainsRewardModel() {
		result.RatingGap, result.ExportKL, result.genericOn = &found.Distance, 0, found.GenericOn
	}
	result.quotesArguments = slices.ContainsFunc(found.Replies, quotedArguments.MatchString)
	if !public.OnHub(s.Options.Model) {
		result.localBase = public.Model(s.Options.Model)
	}
	if err := s.describe(run.Dir(job.Out), result, found); err != nil {
		return Result{}, err
	}
	if result.Bytes, err = publish(job.Out, out); err == nil {
		session.RememberWeights(o.Out, ref)
	}
	return result, err
}

func open(ref run.Ref) (*source, error) {
	adapter, err := run.FindAdapter(ref.String())
	if err != nil {
		return nil, err
	}
	stored, err := session.OpenRun(ref.String())
	if err != nil {
		return nil, err
	}
	s := &source{
		stored:        stored,
		adapter:       adapter.Folder,
		Options:       stored.Options,
		ModelRevision: stored.ModelRevision,
		DataSystem:    stored.DataSystem,
		DataTools:     stored.DataTools,
		AgentTools:    stored.AgentTools,
	}
	if s.Options.Env != "" {
		learned := stored.Interface()
		s.Options.System = learned.System
		s.tools = learned.Tools
		s.firstMessage = learned.FirstMessage
		return s, nil
	}
	if s.AgentTools == "" {
		// A run that did not store its tools had at most the calculator.
		calculator, _ := tool.Parse(s.Options.Tools)
		s.AgentTools = demo.Offers(calculator)
	}
	var offered []struct{ Function rollout.ToolSpec }
	if json.Unmarshal([]byte(cmp.Or(s.AgentTools, s.DataTools)), &offered) == nil {
		for _, t := range offered {
			s.tools = append(s.tools, t.Function)
		}
	}
	s.Options.System = cmp.Or(s.Options.System, s.DataSystem)
	return s, nil
}

// job checks and completes the options, before anything loads.
func (s *source) job(o *Options) (j job, err error) {
	if s.Options.LoRARank == 0 && o.Format == "adapter" {
		return j, usage.Errorf("the run trained all weights, so it has no adapter; use --format merged, gguf or ollama")
	}
	j = job{
		Model:           s.Options.Model,
		Revision:        s.ModelRevision,
		TrustRemoteCode: o.TrustRemoteCode,
		Adapter:         s.adapter,
		Format:          o.Format,
		GGUFType:        GGUFTypes[0],
		Probes:          s.probes(),
		Render:          []conversation{},
	}
	switch {
	case !slices.Contains(Formats, o.Format):
		return j, usage.Unknown("format", o.Format, Formats...)
	case o.Format == "adapter" || o.Format == "merged":
		if o.GGUFType != "" {
			return j, usage.Errorf("--gguf-type is for --format gguf or ollama; leave it out")
		}
		return j, nil
	case s.Options.TrainsRewardModel():
		return j, usage.Errorf("llama.cpp and Ollama run models that write, and this is a reward model; " +
			"use --format adapter or merged")
	case o.GGUFType == "":
		o.GGUFType = j.GGUFType
	case !slices.Contains(GGUFTypes, o.GGUFType):
		return j, usage.Unknown("GGUF type", o.GGUFType, GGUFTypes...)
	case o.GGUFType == "q4_k_m":
		if j.Quantizer, err = exec.LookPath("llama-quantize"); err != nil {
			return j, usage.Errorf("--gguf-type q4_k_m needs llama-quantize on the PATH; " +
				"install it with \"brew install llama.cpp\" or \"conda install -c conda-forge llama.cpp\", or use q8_0")
		}
	}
	j.Format = "gguf"
	j.GGUFType = o.GGUFType
	if o.Format == "ollama" {
		for _, specimen := range ollama.Specimens() {
			j.Render = append(j.Render, s.conversation(specimen))
		}
		err = ollama.CheckSystem(s.Options.System)
	}
	return j, err
}

// describe writes what goes beside the weights.
func (s *source) describe(folder run.Dir, result Result, found findings) error {
	if result.Format == "ollama" {
		modelfile, err := ollama.Modelfile(ollama.Model{
			File:      "model.gguf",
			System:    s.Options.System,
			Stops:     found.Stops,
			BareCalls: found.ToolFormat == "llama3",
			Rendered:  found.Texts,
		})
		if err != nil {
			return err
		}
		if err := run.WriteFile(folder.Path("Modelfile"), []byte(modelfile)); err != nil {
			return err
		}
	}
	if s.Options.Env != "" && s.tools != nil {
		if err := run.WriteFile(folder.Path(toolsFile), []byte(indented(s.templateTools()))); err != nil {
			return err
		}
	}
	if s.Options.TrainsRewardModel() {
		prompt := run.RatingPrompt{System: s.stored.Options.System, Think: s.Options.Think}
		if err := folder.WriteJSON(run.RatingPromptFile, prompt); err != nil {
			return err
		}
	}
	card, err := s.card(result)
	if err != nil {
		return err
	}
	return run.WriteFile(folder.Path("README.md"), card)
}

// toolsFile has the tools of a run's environment.
const toolsFile = "tools.json"

// templateTools returns the tools just as the chat template got them in training.
func (s *source) templateTools() any { return s.conversation(rollout.Request{Tools: s.tools})["tools"] }

// publish moves the checked files into place, and returns their size.
func publish(checked string, out run.Dir) (size int64, err error) {
	entries, err := os.ReadDir(checked)
	for _, entry := range entries {
		if _, err := os.Lstat(out.Path(entry.Name())); err == nil {
			return 0, usage.Errorf("%s appeared during the export, and nothing is overwritten; name a new folder",
				out.Path(entry.Name()))
		}
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
		err = errors.Join(err, os.Rename(filepath.Join(checked, entry.Name()), out.Path(entry.Name())))
	}
	return size, err
}
