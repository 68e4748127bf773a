package trainer

import (
	"os"

	"github.com/rltool/rltool/internal/backend/models"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
)

// Secrets says which variables the user's programs inherit.
func (o *Options) Secrets() secret.Filter {
	filter := secret.Filter{Pass: o.PassEnv, Keys: append(catalog.Standard().Tools(o.Commands).KeyVariables(o.Tools), o.KeyEnv, o.JudgeKeyEnv)}
	for _, model := range o.Models {
		filter.Keys = append(filter.Keys, model.KeyEnv)
	}
	return filter
}

// checkPassEnv refuses a name that would pass nothing on, which is most likely mistyped.
func (o *Options) checkPassEnv() error {
	for _, name := range o.PassEnv {
		if err := secret.CheckName(name); err != nil {
			return usage.Errorf("--pass-env: %w", err)
		}
		if _, set := os.LookupEnv(name); !set {
			return usage.Errorf("--pass-env names $%s, which is not set; set it, or give --pass-env \"\"", name)
		}
	}
	return nil
}

// Judge returns the options that name the judge.
func (o *Options) Judge() models.Choice {
	return models.Choice{Server: o.JudgeServer, Model: o.JudgeModel, KeyEnv: o.JudgeKeyEnv, KeyFlag: "--judge-key-env"}
}
