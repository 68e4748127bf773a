package demo

import (
	"encoding/json"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

// An offer is a tool in the form of OpenAI's API.
type offer struct {
	Type     string            `json:"type"`
	Function *rollout.ToolSpec `json:"function"`
}

// Offers returns the tools as a "tools" column holds them, or "" for none.
func Offers(tools []rollout.Tool) string {
	if len(tools) == 0 {
		return ""
	}
	var offers []offer
	for _, tool := range tools {
		offers = append(offers, offer{"function", new(tool.Spec())})
	}
	text, _ := json.Marshal(offers) // a spec's schema is JSON
	return string(text)
}

// Offered returns the tools of the problem's "tools" column, or else the agent's. Where both have a name,
// the agent's wording wins, since that is the prompt which the model will meet.
func Offered(p dataset.Problem, own []rollout.Tool) (specs []rollout.ToolSpec, err error) {
	for _, tool := range own {
		specs = append(specs, tool.Spec())
	}
	if p.Tools() == "" {
		return specs, nil
	}
	// An item is either an offer or a bare spec.
	var listed []struct {
		offer
		rollout.ToolSpec
	}
	if err := json.Unmarshal([]byte(p.Tools()), &listed); err != nil {
		return nil, usage.Errorf(
			`problem %s: "tools" must be a JSON list of functions with a name and parameters: %w`, p.ID, err)
	}
	var offered []rollout.ToolSpec
	for _, item := range listed {
		spec := item.ToolSpec
		if item.Function != nil {
			spec = *item.Function
		}
		if i := slices.IndexFunc(specs, func(s rollout.ToolSpec) bool { return s.Name == spec.Name }); i >= 0 {
			spec = specs[i]
		}
		offered = append(offered, spec)
	}
	return offered, nil
}
