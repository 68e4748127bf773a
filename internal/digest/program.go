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
	sourceExtensions = []string{".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".lua", ".r", ".jl", ".go"}
	pathOrModule     = regexp.MustCompile(`[\w./-]+`)
	installed        = regexp.MustCompile(`[/\\](site|dist)-packages[/\\]`)
)

const largestSource = 1 << 20

// Program adds a command line: its program, each file that it names, and the user's source files that those bring in.
// A file that the program only opens is left out, since it may be one that the program writes to.
func (d *Digest) Program(words []string) *Digest {
	visited := map[string]bool{}
	for i, word := range words {
		if found, err := exec.LookPath(word); i == 0 && err == nil {
			word = found
		}
		if _, value, isOption := strings.Cut(word, "="); isOption && strings.HasPrefix(word, "-") {
			fmt.Fprintln(d.hash, strings.TrimSuffix(word, value))
			word = value
		}
		switch {
		case isFile(word) && filepath.Ext(word) != ".log":
			d.source(word, visited)
		case filepath.IsAbs(word):
		default: // it may be a module, as after python -m
			fmt.Fprintln(d.hash, word)
			d.mentioned(word, ".", ".py", visited)
		}
	}
	return d
}

// source adds a file, and if it is a script, the source files that it mentions. It goes by words, and knows no language.
func (d *Digest) source(path string, visited map[string]bool) {
	path, _ = filepath.Abs(path)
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
	for _, word := range slices.Compact(slices.Sorted(slices.Values(pathOrModule.FindAllString(string(text), -1)))) {
		d.mentioned(word, filepath.Dir(path), extension, visited)
		d.mentioned(word, ".", extension, visited)
	}
}

// mentioned adds what a word stands for in a folder, if anything: a source file, a module, or a Python package.
func (d *Digest) mentioned(word, folder, extension string, visited map[string]bool) {
	module := filepath.Join(folder, strings.ReplaceAll(word, ".", "/"))
	for _, path := range []string{word, filepath.Join(folder, word), filepath.Join(folder, word+extension), module + extension} {
		if isSource(path) && isFile(path) {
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
