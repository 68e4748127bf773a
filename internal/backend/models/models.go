// Package models reaches the models that evaluate, judge and teach: a server's, or one that the config file names.
package models

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/rollout/server"
)

const anthropic = "anthropic"

// Patience is how long a failing call is tried again, and how long one try may take.
type Patience struct{ RetryFor, Timeout time.Duration }

// A Choice is the flags that name a model: a server's, or with no server one that the config file names.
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
func Open(ctx context.Context, named config.Models, choice Choice, patience Patience, fallsBack bool) (*Chain, error) {
	names, specs := []string{choice.Model}, []config.Model{{Server: choice.Server, Model: choice.Model, KeyEnv: choice.KeyEnv}}
	keyAdvice := KeyAdvice(choice.KeyFlag)
	if choice.Server == "" {
		if fallsBack {
			names = named.WithFallbacks(choice.Model)
		}
		specs, keyAdvice = nil, KeyAdvice("the model's key_env in the config file")
		for _, name := range names {
			specs = append(specs, named[name])
		}
	}
	// A model that cannot be reached is passed over, as it would be later. Wrong settings are not.
	chain, failures := &Chain{}, error(nil)
	for i, spec := range specs {
		replicas, err := connect(ctx, spec, patience, keyAdvice)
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

func connect(ctx context.Context, s config.Model, patience Patience, keyAdvice string) (replicas []*link, err error) {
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
