package session

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/reward"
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
	defer r.findRewardFiles(folder)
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

// relativeFile matches a word of a reward's command line that may be a script within the project.
var relativeFile = regexp.MustCompile(`[^\s:,="']*[./][^\s:,="']*`)

// findRewardFiles lets a run be scored from another folder than its project, from where its rewards and its
// environment were named.
func (r *Run) findRewardFiles(folder string) {
	if here, _ := os.Getwd(); r.Project == "" || r.Project == here {
		return
	}
	for _, list := range []*string{&r.Options.Reward, &r.Options.Metric, &r.Options.Env} {
		for _, item := range reward.Items(*list, "py", "cmd", "schema", "model") {
			found := relativeFile.ReplaceAllStringFunc(item, func(word string) string {
				path := r.nowAt(filepath.Join(r.Project, word), folder)
				switch {
				case filepath.IsAbs(word), !exists(path), isSameFile(word, path):
					return word
				case strings.HasPrefix(strings.TrimSpace(item), "cmd:"):
					return shellquote.Join(path)
				}
				return path
			})
			*list = strings.Replace(*list, item, found, 1)
		}
	}
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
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
