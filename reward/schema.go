package reward

import (
	"context"
	"encoding/json"
	"errors"
	"os"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/schema"
	"github.com/rltool/rltool/internal/base/usage"
)

// schemaPart rewards JSON that is valid by the schema in a file or, if no file is named, by each problem's own.
func schemaPart(path string, _ Options) (Part, error) {
	if path == "" {
		return Part{Name: "schema", Reward: rowSchema{}}, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return Part{}, usage.Errorf("reward schema:%s: %w", path, err)
	}
	valid, err := schemaFormat(text)
	if err != nil {
		return Part{}, usage.Errorf("reward schema:%s: %w", path, err)
	}
	return Part{Name: "schema", Reward: fileSchema{valid, string(text)}}, nil
}

// schemaFormat is the format of the replies whose JSON is valid by a schema.
func schemaFormat(text []byte) (format, error) {
	validate, err := schema.CompileWhole(text)
	if err != nil {
		return nil, err
	}
	return func(output string) bool {
		verdict, value := readReply(output, "").readJSON()
		return value != nil && validate([]byte(verdict.Answer)) == nil
	}, nil
}

type fileSchema struct {
	format
	text string
}

// Schemas returns the text of each schema's file as it was read, which is what pays, whatever the file holds by now.
func (m Mix) Schemas() (texts []string) {
	for _, part := range m {
		if file, isFile := part.Reward.(fileSchema); isFile {
			texts = append(texts, file.text)
		}
	}
	return texts
}

// rowSchema goes by the column "schema", which holds an object or its text.
type rowSchema struct{}

func (s rowSchema) Score(ctx context.Context, problem dataset.Problem, attempts []Attempt) ([]float64, error) {
	valid, err := s.formatOf(problem)
	if err != nil {
		return nil, err
	}
	return valid.Score(ctx, problem, attempts)
}

func (s rowSchema) check(problem dataset.Problem) error {
	_, err := s.formatOf(problem)
	return err
}

func (rowSchema) formatOf(problem dataset.Problem) (format, error) {
	switch column := problem.Columns.Get("schema").(type) {
	case string:
		return schemaFormat([]byte(column))
	case map[string]any:
		text, _ := json.Marshal(column) // a column is made of JSON's types
		return schemaFormat(text)
	}
	return nil, errors.New(`it has no column "schema"; add one, or name a file, as in schema:order.json`)
}

// IsSchema reports whether the part pays for JSON that is valid by a schema.
func (p Part) IsSchema() bool {
	switch p.Reward.(type) {
	case fileSchema, rowSchema:
		return true
	}
	return false
}
