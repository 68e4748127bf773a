// Package models connects to the models that evaluate, judge and teach. Each is given by its server, or by a name
// in the config file.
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

// KeyAdvice says how to give a server its key through a setting, which is a flag or a field of the config file.
func KeyAdvice(setting string) string {
	return "to give this server its key, put that in an environment variable, and name the variable with " + setting
}

// Open returns the chosen model. Only with withFallbacks does another model ever answer in its place.
func Open(
	ctx context.Context, named config.Models, choice Choice, patience Patience, withFallbacks bool,
) (*Chain, error) {
	specs, keyAdvice := choice.resolve(named, withFallbacks)
	chain := &Chain{}
	var failures error
	for i, spec := range specs {
		replicas, err := connect(ctx, spec, patience, keyAdvice)
		failures = errors.Join(failures, err)
		if replicas == nil {
			continue
		}
		if i > 0 { // all but the first are fallbacks
			for _, r := range replicas {
				r.inPlaceOf = choice.Model
			}
		}
		chain.models = append(chain.models, replicas)
	}
	// A model that cannot be reached is skipped, as it would be later on. Wrong settings are always an error.
	if chain.models == nil || usage.Is(failures) {
		chain.Close()
		return nil, failures
	}
	chain.Name = cmp.Or(choice.Model, chain.models[0][0].model)
	return chain, nil
}

// resolve returns the settings of the chosen model followed by those of its fallbacks, and the advice to show if a
// server wants a key.
func (c Choice) resolve(named config.Models, withFallbacks bool) (specs []config.Model, keyAdvice string) {
	if c.Server != "" {
		return []config.Model{{Server: c.Server, Model: c.Model, KeyEnv: c.KeyEnv}}, KeyAdvice(c.KeyFlag)
	}
	names := []string{c.Model}
	if withFallbacks {
		names = named.WithFallbacks(c.Model)
	}
	for _, name := range names {
		specs = append(specs, named[name])
	}
	return specs, KeyAdvice("the model's key_env in the config file")
}

// URLs splits a list of servers.
func URLs(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

// connect returns a replica for each of a model's URLs.
func connect(ctx context.Context, spec config.Model, patience Patience, keyAdvice string) ([]*replica, error) {
	if spec.Server == anthropic { // the name stands for Anthropic's own service
		spec.API = anthropic
		spec.Server = cmp.Or(os.Getenv("ANTHROPIC_BASE_URL"), "https://api.anthropic.com")
		spec.KeyEnv = cmp.Or(spec.KeyEnv, "ANTHROPIC_API_KEY")
	}
	switch {
	case spec.API == anthropic && spec.Model == "":
		return nil, usage.Errorf("Anthropic's API has many models, so name one")
	case len(URLs(spec.Server)) == 0:
		return nil, usage.Errorf("the server %q is not a URL such as http://localhost:8000", spec.Server)
	}
	replicas, err := newReplicas(spec, patience, keyAdvice)
	if err != nil {
		return nil, err
	}
	// A model without a name takes the one that the first replica to answer serves.
	for _, r := range replicas {
		if spec.Model == "" {
			spec.Model, err = r.client.OnlyModel(ctx)
		}
	}
	if spec.Model == "" {
		closeAll(replicas)
		return nil, err
	}
	for _, r := range replicas {
		r.model = spec.Model
		if spec.API == anthropic {
			r.policy = r.client.Anthropic(spec.Model)
		} else {
			r.policy = r.client.Chat(spec.Model)
		}
	}
	return replicas, nil
}

// newReplicas makes a client for each of a model's URLs. They share one rate limit.
func newReplicas(spec config.Model, patience Patience, keyAdvice string) (replicas []*replica, err error) {
	perSecond := cmp.Or(rate.Limit(spec.RequestsPerMinute/60), rate.Inf)
	limiter := rate.NewLimiter(perSecond, 1)
	for _, url := range URLs(spec.Server) {
		key, err := secret.Key(cmp.Or(spec.API, "openai"), url, spec.KeyEnv)
		if err != nil {
			return nil, err
		}
		client, err := server.New(server.Config{
			URL:       url,
			APIKey:    key,
			KeyAdvice: keyAdvice,
			RetryFor:  patience.RetryFor,
			Timeout:   patience.Timeout,
		})
		if err != nil {
			return nil, err
		}
		replicas = append(replicas, &replica{client: client, limiter: limiter})
	}
	return replicas, nil
}
