package anp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/schema"
	"github.com/rltool/rltool/internal/tools/peer"
	"github.com/rltool/rltool/rollout"
)

const mostSchemaBytes = 16 << 10

var errSchemaTooLong = fmt.Errorf("its parameters take over %d KB to describe", mostSchemaBytes>>10)

// A service is an OpenRPC document.
type service struct {
	Servers    []server
	Methods    []method
	Components struct {
		Schemas            map[string]json.RawMessage
		ContentDescriptors map[string]parameter
	}
}

type server struct{ URL string }

type method struct {
	Name, Summary, Description, ParamStructure string
	Params                                     []parameter
	Servers                                    []server
}

type parameter struct {
	Ref               string `json:"$ref"`
	Name, Description string
	Required          bool
	Schema            json.RawMessage
}

// tool writes the schema as text, since the order of the parameters reaches the prompt.
func (s service) tool(m method, name string) (*remoteMethod, error) {
	if m.Name == "" {
		return nil, errors.New("it has no name")
	}
	t := &remoteMethod{method: m.Name, byPosition: m.ParamStructure == "by-position"}
	var properties []string
	required, room := []string{}, mostSchemaBytes
	for _, p := range m.Params {
		if p.Ref != "" {
			p = s.Components.ContentDescriptors[strings.TrimPrefix(p.Ref, "#/components/contentDescriptors/")]
		}
		if p.Name == "" {
			return nil, errors.New("a parameter has no name")
		}
		if properties = append(properties, encoded(p.Name)+":"+withDescription(s.inlined(p.Schema, nil, &room), p.Description)); room < 0 {
			return nil, errSchemaTooLong
		}
		if t.parameters = append(t.parameters, p.Name); p.Required {
			required = append(required, p.Name)
		}
	}
	t.spec = rollout.ToolSpec{
		Name: name, Description: peer.Description(cmp.Or(m.Description, m.Summary)),
		Parameters: fmt.Appendf(nil, `{"type":"object","properties":{%s},"required":%s}`, strings.Join(properties, ","), encoded(required)),
	}
	if len(t.spec.Parameters) > mostSchemaBytes {
		return nil, errSchemaTooLong
	}
	_, err := schema.Compile(t.spec.Parameters)
	return t, err
}

var reference = regexp.MustCompile(`(\{?)"\$(?:ref|dynamicRef)":"([^"]*)"(\}?)`)

// inlined puts components in the place of references to them, since the model sees only the tool's own schema.
// Where a reference is circular or leads elsewhere, any value passes, and the agent is left to check it.
func (s service) inlined(raw json.RawMessage, within []string, room *int) string {
	var compact bytes.Buffer
	if *room < 0 || json.Compact(&compact, raw) != nil {
		return "{}"
	}
	*room -= compact.Len()
	return reference.ReplaceAllStringFunc(compact.String(), func(match string) string {
		found := reference.FindStringSubmatch(match)
		opening, name, closing, target := found[1], strings.TrimPrefix(found[2], "#/components/schemas/"), found[3], "{}"
		if !slices.Contains(within, name) {
			target = s.inlined(s.Components.Schemas[name], append(within, name), room)
		}
		if opening != "" && closing != "" {
			return target
		}
		return opening + `"allOf":[` + target + "]" + closing
	})
}

func withDescription(property, description string) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(property), &fields) != nil || fields == nil || fields["description"] != nil || description == "" {
		return property
	}
	if property = strings.TrimSuffix(property, "}"); len(fields) > 0 {
		property += ","
	}
	return property + `"description":` + encoded(peer.Description(description)) + "}"
}

func encoded[T string | []string](value T) string {
	text, _ := json.Marshal(value) // strings always can be
	return string(text)
}
