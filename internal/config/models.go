package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
)

// A Model says how to reach a model.
type Model struct {
	// Server is "anthropic", or the URLs of replicas with commas between them.
	Server string `json:"server" yaml:"server"`
	// API is "openai" or "anthropic". Model is the server's name for the model, and may be empty if it has only one.
	API   string `json:"api,omitempty" yaml:"api"`
	Model string `json:"model,omitempty" yaml:"model"`
	// KeyEnv names the environment variable that holds the key.
	KeyEnv            string  `json:"key_env,omitempty" yaml:"key_env"`
	RequestsPerMinute float64 `json:"requests_per_minute,omitempty" yaml:"requests_per_minute"`
	// Fallback names the models to ask, in order, when this one fails.
	Fallback []string `json:"fallback,omitempty" yaml:"fallback"`
}

// Models holds models by name.
type Models map[string]Model

// Check refuses what can be refused without a server.
func (c Models) Check() error {
	for _, name := range slices.Sorted(maps.Keys(c)) {
		switch spec := c[name]; {
		case spec.Server == "":
			return usage.Errorf("the model %s needs a server: a URL, or anthropic", name)
		case !slices.Contains([]string{"", "openai", "anthropic"}, spec.API):
			return usage.Unknown("api", spec.API, "openai", "anthropic")
		case !(spec.RequestsPerMinute >= 0):
			return usage.Errorf("the model %s needs a requests_per_minute above 0, or none", name)
		case spec.KeyEnv != "" && secret.CheckName(spec.KeyEnv) != nil:
			return usage.Errorf("key_env of the model %s: %w", name, secret.CheckName(spec.KeyEnv))
		}
		// Even that of a model which is never asked is stored with a run.
		if strings.ContainsAny(c[name].Server, "@?") {
			return usage.Errorf("the server of the model %s is stored and shown, "+
				"so it may hold no password or query; use key_env", name)
		}
		for _, other := range c[name].Fallback {
			if _, known := c[other]; !known {
				return usage.Unknown("fallback", other, slices.Sorted(maps.Keys(c))...)
			}
		}
	}
	return nil
}

// Has reports whether the model is reached over the network: on a server that is given, or else by its name.
func (c Models) Has(server, name string) bool { return server != "" || c[name].Server != "" }

// Answering returns the server and the model of a name and of its fallbacks, in the order in which they are asked.
func (c Models) Answering(name string) (models [][2]string) {
	for _, name := range c.WithFallbacks(name) {
		models = append(models, [2]string{c[name].Server, c[name].Model})
	}
	return models
}

// WithFallbacks returns a name, and after it those of the models to ask in turn when it fails.
func (c Models) WithFallbacks(name string) []string {
	names := []string{name}
	for i := 0; i < len(names); i++ {
		listed := func(n string) bool { return slices.Contains(names, n) }
		unlisted := slices.DeleteFunc(slices.Clone(c[names[i]].Fallback), listed)
		names = append(names, unlisted...)
	}
	return names
}
