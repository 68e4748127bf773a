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

	"github.com/rltool/rltool/internal/usage"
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

// Open returns the named model of a server, or with no server that of the catalog.
// Only with fallsBack does another model ever answer in its place.
func (c Catalog) Open(ctx context.Context, server, name string, patience Patience, fallsBack bool) (*Chain, error) {
	specs := []Spec{{Server: server, Model: name}}
	if server == "" {
		names := []string{name}
		for i := 0; i < len(names) && fallsBack; i++ {
			names = append(names, slices.DeleteFunc(slices.Clone(c[names[i]].Fallback), func(n string) bool { return slices.Contains(names, n) })...)
		}
		specs = nil
		for _, name := range names {
			specs = append(specs, c[name])
		}
	}
	// A model that cannot be reached is passed over, as it would be later. Wrong settings are not.
	chain, failures := &Chain{}, error(nil)
	for _, spec := range specs {
		replicas, err := spec.connect(ctx, patience)
		if failures = errors.Join(failures, err); replicas != nil {
			chain.models = append(chain.models, replicas)
		}
	}
	if chain.models == nil || usage.Is(failures) {
		chain.Close()
		return nil, failures
	}
	chain.Name = cmp.Or(name, chain.models[0][0].model)
	return chain, nil
}

// URLs splits a list of servers.
func URLs(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

func (s Spec) connect(ctx context.Context, patience Patience) (replicas []*link, err error) {
	official := s.Server == anthropic
	if official {
		s.API, s.Server = anthropic, cmp.Or(os.Getenv("ANTHROPIC_BASE_URL"), "https://api.anthropic.com")
	}
	variable := cmp.Or(s.KeyEnv, strings.ToUpper(cmp.Or(s.API, "openai"))+"_API_KEY")
	switch {
	case os.Getenv(variable) == "" && (official || s.KeyEnv != ""):
		return nil, usage.Errorf("the key of %s is read from $%s, which is not set", s.Server, variable)
	case s.API == anthropic && s.Model == "":
		return nil, usage.Errorf("Anthropic's API has many models, so name one")
	case len(URLs(s.Server)) == 0:
		return nil, usage.Errorf("the server %q is not a URL such as http://localhost:8000", s.Server)
	}
	limit := rate.NewLimiter(cmp.Or(rate.Limit(s.RequestsPerMinute/60), rate.Inf), 1)
	for _, url := range URLs(s.Server) {
		client, err := server.New(server.Config{URL: url, APIKey: os.Getenv(variable), RetryFor: patience.RetryFor, Timeout: patience.Timeout})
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
