// Package skills offers folders of instructions. The model sees each one's name and description, and loads the rest
// when it needs it.
package skills

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/tools/document"
	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/internal/tools/private"
	"github.com/rltool/rltool/rollout"
)

// Toolmaker opens "skills:DIR".
var Toolmaker = kit.Maker{Argument: "DIR", Open: open}

const (
	mainFile = "SKILL.md"
	maxFiles = 50
)

const parameters = `{"type": "object", "properties": {
	"name": {"type": "string", "enum": %s},
	"file": {"type": "string", "description": "One of the skill's other files, if its instructions name it"},
	"page": {"type": "integer"}}, "required": ["name"]}`

type skill struct {
	Name, Description string
	dir, instructions string
	files             *private.Folder
}

// A library has skills by their names.
type library map[string]skill

// open takes a folder of skills, or one skill's own.
func open(_ context.Context, dir string, setting kit.Setting) (kit.Kit, error) {
	files, _ := fs.Glob(os.DirFS(dir), mainFile) // only a pattern can be wrong
	if files == nil {
		files, _ = fs.Glob(os.DirFS(dir), "*/"+mainFile)
	}
	if files == nil {
		return kit.Kit{}, usage.Errorf("neither %s nor a folder in it has a %s; name a folder of skills", dir, mainFile)
	}
	skills := library{}
	description := "Loads a skill's instructions. Call it first if one of these skills suits the task:"
	for _, file := range files {
		s, err := read(filepath.Join(dir, path.Dir(file)))
		if other, taken := skills[s.Name]; err == nil && taken {
			err = fmt.Errorf("%s has the name %s too; rename one", other.dir, s.Name)
		}
		if err == nil {
			s.files, err = private.Open(s.dir, setting.Private)
		}
		if err != nil {
			skills.close()
			return kit.Kit{}, usage.Errorf("the skill %s: %w", s.dir, err)
		}
		skills[s.Name] = s
		description += fmt.Sprintf("\n- %s: %.1024s", s.Name, strings.Join(strings.Fields(s.Description), " "))
	}
	names, _ := json.Marshal(slices.Sorted(maps.Keys(skills))) // only strings
	tool := kit.NewTool("load_skill", description, fmt.Sprintf(parameters, names), skills.load)
	return kit.Kit{Tools: []rollout.Tool{tool}, Close: skills.close}, nil
}

func (l library) close() {
	for _, s := range l {
		s.files.Close()
	}
}

var frontMatter = regexp.MustCompile(`(?s)\A\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\z)(.*)`)

func read(dir string) (skill, error) {
	s := skill{dir: dir, Name: filepath.Base(dir)}
	content, err := document.Text(os.DirFS(dir), mainFile)
	if err != nil {
		return s, err
	}
	if parts := frontMatter.FindStringSubmatch(content); parts != nil {
		s.instructions = strings.TrimSpace(parts[2])
		err = yaml.Unmarshal([]byte(parts[1]), &s)
	}
	if err != nil || s.Name == "" || s.Description == "" {
		advice := fmt.Errorf("its %s must begin with name: and description: in YAML, between two lines of ---; "+
			"quote a value that holds a colon", mainFile)
		return s, errors.Join(advice, err)
	}
	return s, nil
}

func (l library) load(_ context.Context, call struct {
	Name, File string
	Page       int
}) (string, error) {
	s := l[call.Name]
	_, err := os.Stat(s.dir)
	if err != nil {
		return "", fmt.Errorf("the skill %s is %w: %w", s.Name, rollout.ErrUnavailable, err)
	}
	content := s.instructions
	if file := path.Clean(cmp.Or(call.File, mainFile)); file != mainFile {
		if content, err = document.Text(s.files, file); err != nil {
			return "", fmt.Errorf("%w; leave file out for the skill's instructions", err)
		}
	} else if others := otherFiles(s.files); others != "" {
		content += "\n\nThis skill's other files: " + others
	}
	return document.Page(content, call.Page)
}

func otherFiles(folder fs.FS) string {
	var names []string
	_ = fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // what cannot be read is not listed
		case len(names) == maxFiles:
			return fs.SkipAll
		case !entry.IsDir() && name != mainFile:
			names = append(names, name)
		}
		return nil
	})
	return strings.Join(names, ", ")
}
