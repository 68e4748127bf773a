// Package models reaches the models that evaluate, judge and teach: a server's, or one that the config file names.
package models

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout/server"
)

const anthropic = "anthropic"

// A Spec says how to reach a model.
type Spec struct {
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

// A Catalog holds models by name.
type Catalog map[string]Spec

// Check refuses what can be refused without a server.
func (c Catalog) Check() error {
	for _, name := range slices.Sorted(maps.Keys(c)) {
		switch spec := c[name]; {
		case spec.Server == "":
			return usage.Errorf("the model %s needs a server: a URL, or anthropic", name)
		case !slices.Contains([]string{"", "openai", anthropic}, spec.API):
			return usage.Unknown("api", spec.API, "openai", anthropic)
		case !(spec.RequestsPerMinute >= 0):
			return usage.Errorf("the model %s needs a requests_per_minute above 0, or none", name)
		case spec.KeyEnv != "" && secret.CheckName(spec.KeyEnv) != nil:
			return usage.Errorf("key_env of the model %s: %w", name, secret.CheckName(spec.KeyEnv))
		}
		// Even that of a model which is never asked is stored with a run.
		if strings.ContainsAny(c[name].Server, "@?") {
			return usage.Errorf("the server of the model %s is stored and shown, so it may hold no password or query; use key_env", name)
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
func (c Catalog) Has(server, name string) bool { return server != "" || c[name].Server != "" }

// Patience is how long a failing call is tried again, and how long one try may take.
type Patience struct{ RetryFor, Timeout time.Duration }

// A Choice is the flags that name a model: a server's, or with no server one of the catalog.
type Choice struct {
	Server, Model string
	// KeyEnv names the variable with the server's key, and KeyFlag is the flag that sets it.
	KeyEnv, KeyFlag string
}

// KeyAdvice says how to give a server its key by a flag or a field.
func KeyAdvice(by string) string {
	return "to give this server its key, put that in an environment variable, and name the variable with " + by
}

// Open returns the chosen model. Only with fallsBack does another model ever answer in its place.
func (c Catalog) Open(ctx context.Context, choice Choice, patience Patience, fallsBack bool) (*Chain, error) {
	names, specs := []string{choice.Model}, []Spec{{Server: choice.Server, Model: choice.Model, KeyEnv: choice.KeyEnv}}
	keyAdvice := KeyAdvice(choice.KeyFlag)
	if choice.Server == "" {
		if fallsBack {
			names = c.withFallbacks(choice.Model)
		}
		specs, keyAdvice = nil, KeyAdvice("the model's key_env in the config file")
		for _, name := range names {
			specs = append(specs, c[name])
		}
	}
	// A model that cannot be reached is passed over, as it would be later. Wrong settings are not.
	chain, failures := &Chain{}, error(nil)
	for i, spec := range specs {
		replicas, err := spec.connect(ctx, patience, keyAdvice)
		for _, replica := range replicas {
			if i > 0 {
				replica.inPlaceOf = choice.Model
			}
		}
		if failures = errors.Join(failures, err); replicas != nil {
			chain.models = append(chain.models, replicas)
		}
	}
	if chain.models == nil || usage.Is(failures) {
		chain.Close()
		return nil, failures
	}
	chain.Name = cmp.Or(choice.Model, chain.models[0][0].model)
	return chain, nil
}

// URLs splits a list of servers.
func URLs(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

func (s Spec) connect(ctx context.Context, patience Patience, keyAdvice string) (replicas []*link, err error) {
	official := s.Server == anthropic
	if official {
		s.API, s.Server = anthropic, cmp.Or(os.Getenv("ANTHROPIC_BASE_URL"), "https://api.anthropic.com")
		s.KeyEnv = cmp.Or(s.KeyEnv, "ANTHROPIC_API_KEY")
	}
	switch {
	case s.API == anthropic && s.Model == "":
		return nil, usage.Errorf("Anthropic's API has many models, so name one")
	case len(URLs(s.Server)) == 0:
		return nil, usage.Errorf("the server %q is not a URL such as http://localhost:8000", s.Server)
	}
	limit := rate.NewLimiter(cmp.Or(rate.Limit(s.RequestsPerMinute/60), rate.Inf), 1)
	for _, url := range URLs(s.Server) {
		key, err := secret.Key(cmp.Or(s.API, "openai"), url, s.KeyEnv)
		if err != nil {
			return nil, err
		}
		client, err := server.New(server.Config{URL: url, APIKey: key, KeyAdvice: keyAdvice, RetryFor: patience.RetryFor, Timeout: patience.Timeout})
		if err != nil {
			return nil, err
		}
		replicas = append(replicas, &link{client: client, limit: limit})
	}
	for _, l := range replicas {
		if s.Model == "" {
			s.Model, err = l.client.OnlyModel(ctx)
		}
	}
	for _, l := range replicas {
		if l.model, l.policy = s.Model, l.client.Chat(s.Model); s.API == anthropic {
			l.policy = l.client.Anthropic(s.Model)
		}
	}
	if s.Model == "" {
		(&Chain{models: [][]*link{replicas}}).Close()
		return nil, err
	}
	return replicas, nil
}

// Answering returns the server and the model of a name and of its fallbacks, in the order in which they are asked.
func (c Catalog) Answering(name string) (models [][2]string) {
	for _, name := range c.withFallbacks(name) {
		models = append(models, [2]string{c[name].Server, c[name].Model})
	}
	return models
}

func (c Catalog) withFallbacks(name string) []string {
	names := []string{name}
	for i := 0; i < len(names); i++ {
		names = append(names, slices.DeleteFunc(slices.Clone(c[names[i]].Fallback), func(n string) bool { return slices.Contains(names, n) })...)
	}
	return names
}
