// Package testkit holds what the tests of several packages share.
package testkit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Root returns the repository's folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Data returns a path in the folder of public data sets, and skips the test where it is absent.
func Data(t testing.TB, name string) string {
	t.Helper()
	root := cmp.Or(os.Getenv("RLTOOL_DATA"), filepath.Join("..", "shared", "data"))
	if !filepath.IsAbs(root) {
		root = filepath.Join(Root(), root)
	}
	if _, err := os.Stat(filepath.Join(root, name)); err != nil {
		t.Skipf("set RLTOOL_DATA to the public data sets to run this test: %v", err)
	}
	return filepath.Join(root, name)
}

// Must returns the value, and panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// ReadLines decodes a JSONL file.
func ReadLines[T any](t testing.TB, path string) []T {
	t.Helper()
	var rows []T
	decoder := json.NewDecoder(bytes.NewReader(Must(os.ReadFile(path))))
	for decoder.More() {
		var row T
		if err := decoder.Decode(&row); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		rows = append(rows, row)
	}
	return rows
}

// WriteFile writes a file into a new temporary folder, and returns its path.
func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// WriteFolder writes files by their paths into a new temporary folder, and returns it.
func WriteFolder(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
