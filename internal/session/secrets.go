package session

import (
	"os"

	"github.com/rltool/rltool/internal/agents/openenv"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/config"
)

// secrets says which variables the user's programs inherit.
func secrets(o *config.Options) secret.Filter {
	keys := catalog.Standard().Tools(o.Commands).KeyVariables(o.Tools)
	keys = append(keys, o.KeyEnv, o.JudgeKeyEnv)
	if address, err := openenv.ParseAddress(o.Env); err == nil {
		keys = append(keys, address.Variables()...)
	}
	for _, model := range o.Models {
		keys = append(keys, model.KeyEnv)
	}
	return secret.Filter{Pass: o.PassEnv, Keys: keys}
}

// checkPassEnv refuses a name that would pass nothing on, which is most likely mistyped.
func checkPassEnv(o *config.Options) error {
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
