package digest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	sourceExtensions = []string{
		".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".lua", ".r", ".jl", ".go",
	}
	pathOrModule = regexp.MustCompile(`[\w./-]+`)
	fromImport   = regexp.MustCompile(`from +([\w.]+) +import +(\([^)]*\)|.*)`)
	// outputOption is one that names a file for the program to write.
	outputOption = regexp.MustCompile(`^(-o|--([a-z]+[-_])*(out|output|log|trace|cache|stats)([-_](file|path|to))?)$`)
	settingsFile = regexp.MustCompile(`(?i)\.(ya?ml|toml|ini|cfg|jinja2?|j2|sql)$|` +
		`(prompt|config|settings|system|template)[^/]*\.(txt|md|json)$`)
	installed = regexp.MustCompile(`[/\\](site|dist)-packages[/\\]`)
)

const largestSource = 1 << 20

// Program adds a command line: its program, each file that it names, and the user's source files that those bring in.
// Of the other files that a program opens, only prompts and settings count, since it may write to the rest.
func (d *Digest) Program(words []string) *Digest {
	visited := map[string]bool{}
	option := ""
	for i, word := range words {
		if found, err := exec.LookPath(word); i == 0 && err == nil {
			word = found
		}
		if name, value, hasValue := strings.Cut(word, "="); hasValue && strings.HasPrefix(word, "-") {
			fmt.Fprintln(d.hash, name)
			option, word = name, value
		}
		switch {
		case outputOption.MatchString(option), isLog(word):
		case isFile(word):
			d.source(word, visited)
		case filepath.IsAbs(word):
		default: // it may be a module, as after python -m, or a script's text, as after sh -c
			fmt.Fprintln(d.hash, word)
			d.mentions(word, ".", ".py", visited)
		}
		option = word
	}
	return d
}

// source adds a file, and if it is a script, the source files that it mentions.
// It goes by words, and knows no language.
func (d *Digest) source(path string, visited map[string]bool) {
	path, _ = filepath.Abs(path)
	// A script imports from beside its real file, and not from beside a link to it.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if visited[path] || d.ctx.Err() != nil {
		return
	}
	visited[path] = true
	d.file(path)
	if installed.MatchString(path) { // following a library's words would read all of it
		return
	}
	if info, err := os.Stat(path); err != nil || info.Size() > largestSource {
		return
	}
	text, _ := os.ReadFile(path)
	if !isSource(path) && !strings.HasPrefix(string(text), "#!") {
		return
	}
	extension := ".py"
	if isSource(path) {
		extension = filepath.Ext(path)
	}
	d.mentions(string(text), filepath.Dir(path), extension, visited)
}

// mentions adds what the words of a text stand for, in its own folder and in the current one.
func (d *Digest) mentions(text, folder, extension string, visited map[string]bool) {
	words := pathOrModule.FindAllString(text, -1)
	for _, found := range fromImport.FindAllStringSubmatch(text, -1) {
		for _, name := range pathOrModule.FindAllString(found[2], -1) {
			words = append(words, found[1]+"."+name)
		}
	}
	for _, word := range slices.Compact(slices.Sorted(slices.Values(words))) {
		d.mentioned(word, folder, extension, visited)
		d.mentioned(word, ".", extension, visited)
	}
}

// mentioned adds what a word stands for in a folder, if anything:
// a source file, settings, a module, or a Python package.
func (d *Digest) mentioned(word, folder, extension string, visited map[string]bool) {
	module := filepath.Join(folder, strings.ReplaceAll(word, ".", "/"))
	candidates := []string{word, filepath.Join(folder, word), filepath.Join(folder, word+extension), module + extension}
	for _, path := range candidates {
		if (isSource(path) || settingsFile.MatchString(filepath.Base(path))) && isFile(path) {
			d.source(path, visited)
		}
	}
	if strings.Trim(word, "./") == "" || !isFile(filepath.Join(module, "__init__.py")) {
		return
	}
	_ = filepath.WalkDir(module, func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Ext(path) == ".py" && isFile(path) {
			d.source(path, visited)
		}
		return nil
	})
}

func isSource(path string) bool {
	return slices.Contains(sourceExtensions, strings.ToLower(filepath.Ext(path)))
}
