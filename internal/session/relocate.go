package session

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/config"
)

// WithWholePaths lets a run be scored and resumed from another folder.
func WithWholePaths(o config.Options) config.Options {
	changePaths(&o, func(path string) string {
		if !exists(path) {
			return path
		}
		whole, _ := filepath.Abs(path)
		return whole
	})
	return o
}

// changePaths applies a change to each option that may be a file or a folder.
func changePaths(o *config.Options, change func(path string) string) {
	for _, option := range config.With(config.Path) {
		value := option.Pointer(o).(*string)
		if path := catalog.Standard().LocalPath(*value); path != "" {
			*value = strings.TrimSuffix(*value, path) + change(path)
		}
	}
}

// relocate mends the paths of a run whose project has been renamed, moved or copied.
func (r *Run) relocate() {
	o := &r.Options
	folder, _ := filepath.Abs(string(r.Dir))
	if folder == r.Folder {
		return
	}
	changePaths(o, func(path string) string { return r.nowAt(path, folder) })
	if r.Project == "" {
		return
	}
	// A program's command line may have paths anywhere within it.
	inProject := regexp.MustCompile(regexp.QuoteMeta(r.Project+string(filepath.Separator)) + `[^\s:,=?"']*`)
	within := func(text string) string {
		return inProject.ReplaceAllStringFunc(text, func(path string) string { return r.nowAt(path, folder) })
	}
	for _, option := range config.With(config.CommandLine) {
		value := option.Pointer(o).(*string)
		*value = within(*value)
	}
	for name, spec := range o.Agents {
		spec.Agent = within(spec.Agent)
		spec.Adviser = within(spec.Adviser)
		for i := range spec.Roles {
			spec.Roles[i] = within(spec.Roles[i])
		}
		for i := range spec.Routes {
			spec.Routes[i].Agent = within(spec.Routes[i].Agent)
		}
		o.Agents[name] = spec
	}
	for name, command := range o.Commands {
		command.Run = within(command.Run)
		o.Commands[name] = command
	}
}

// nowAt returns where a stored path is, for a run that is now in folder.
// What has moved along with the run comes first, so that a copy of a project uses its own files.
func (r *Run) nowAt(path, folder string) string {
	if !filepath.IsAbs(path) {
		return path
	}
	relative, err := filepath.Rel(r.Folder, path)
	if moved := filepath.Join(folder, relative); r.Folder != "" && err == nil && exists(moved) {
		return moved
	}
	if exists(path) {
		return path
	}
	// Where the run does not say how the two lay, the longest end of the path that is found in its project will do.
	project := "."
	if above, found := strings.CutSuffix(folder, string(filepath.Separator)+filepath.Clean(r.Options.Out)); found {
		project = above
	}
	parts := strings.FieldsFunc(path, func(c rune) bool { return c == '/' || c == '\\' })
	for i := range parts {
		if candidate, _ := filepath.Abs(filepath.Join(project, filepath.Join(parts[i:]...))); exists(candidate) {
			return candidate
		}
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
