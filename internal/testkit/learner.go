package testkit

import (
	"bytes"
	"encoding/json"
	"hash/crc32"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// weights stand for an adapter. The digest is of every batch behind it, and shows in the logprobs that it samples.
type weights struct {
	Updates int
	Digest  uint32
}

func (w weights) logprob() float64 { return -math.Ldexp(1, -w.Updates) }

func weightsIn(folder string) (w weights) {
	if folder != "" {
		_ = json.Unmarshal(Must(os.ReadFile(filepath.Join(folder, "adapter_config.json"))), &w)
	}
	return w
}

// A scriptedLearner halves every loss with each update. Its checkpoint holds its settings, and the batches since the
// last checkpoint.
type scriptedLearner struct {
	weights
	settings map[string]any
	batches  []byte
	// tries counts this process's updates.
	tries int
}

func (l *scriptedLearner) rates() bool {
	loss, _ := l.settings["loss"].(map[string]any)
	return loss["loss_type"] == "reward"
}

// learn answers the learner's routes.
func (w *scriptedWorker) learn(route string, request workerRequest, body []byte) map[string]any {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch route {
	case "/learner/start":
		w.weights = weightsIn(request.Init)
		w.settings = nil
		_ = json.Unmarshal(body, &w.settings)
		if w.Model == "ignores-options" {
			w.settings["lora_rank"] = 8
		}
		return w.settings
	case "/learner/load":
		w.weights = weightsIn(request.Path)
	case "/learner/score":
		scorer := weightsIn(request.Adapter)
		if bytes.Contains(body, []byte(`"adapter":null`)) {
			scorer = w.weights
		}
		logprob := scorer.logprob() * request.Distribution.Temperature * request.Distribution.TopP
		var logprobs [][]float64
		for _, row := range request.Rows {
			if w.rates() {
				logprobs = append(logprobs, []float64{float64(scorer.Updates) * rating(string(row.Tokens))})
				continue
			}
			trained := len(slices.DeleteFunc(row.Trained, func(on bool) bool { return !on }))
			logprobs = append(logprobs, slices.Repeat([]float64{logprob}, trained))
		}
		return map[string]any{"logprobs": logprobs}
	case "/learner/update":
		return w.update(body)
	case "/learner/blank":
		writeAdapterConfig(request.Path, map[string]any{"r": w.settings["lora_rank"]})
	case "/learner/trial":
		writeAdapterConfig(request.Path, map[string]any{"r": w.settings["lora_rank"], "updates": 3})
	case "/learner/save":
		w.save(request.Path)
	}
	return map[string]any{}
}

func (w *scriptedWorker) update(batch []byte) map[string]any {
	w.tries++
	duration, _ := time.ParseDuration(os.Getenv("SCRIPTED_UPDATE"))
	time.Sleep(duration)
	second := w.tries == 2
	switch {
	case w.Model == "always-dies", second && w.Model == "dies-updating":
		die()
	case second && w.Model == "stalls":
		w.stalled.Store(true)
		select {}
	case w.Model == "never-finite", second && w.Model == "not-finite":
		return map[string]any{"skipped": true}
	case w.Model == "far-apart":
		return map[string]any{"logprob_gap": 2}
	}
	w.weights = weights{w.Updates + 1, crc32.Update(w.Digest, crc32.IEEETable, batch)}
	w.batches = append(append(w.batches, batch...), '\n')
	return map[string]any{"grad_norm": 0.5, "memory_gb": 1.5}
}

func (w *scriptedWorker) save(dir string) {
	config := maps.Clone(w.settings)
	config["r"] = config["lora_rank"]
	config["base_model_name_or_path"] = w.Model
	config["updates"] = w.Updates
	config["digest"] = w.Digest
	if w.rates() {
		config["task_type"] = "SEQ_CLS"
	}
	writeAdapterConfig(dir, config)
	_ = os.WriteFile(filepath.Join(dir, "adapter_model.safetensors"), w.batches, 0o644)
	w.batches = nil
	if w.Model == "fills-disk" && w.tries == 2 {
		metrics := filepath.Join(dir, "..", "..", "metrics.jsonl")
		_ = os.Rename(metrics, metrics+".aside")
		_ = os.Symlink("/dev/full", metrics)
	}
}

func writeAdapterConfig(dir string, config map[string]any) {
	_ = os.MkdirAll(dir, 0o755)
	_ = os.WriteFile(filepath.Join(dir, "adapter_config.json"), Must(json.Marshal(config)), 0o644)
}
