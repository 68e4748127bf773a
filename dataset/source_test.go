package dataset

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

// hub isolates the test from every cache, and serves the Hub from handler.
func hub(t *testing.T, handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL)
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	t.Setenv("RLTOOL_CACHE", t.TempDir())
	t.Setenv("RLTOOL_DATA", "")
	t.Setenv("HF_HUB_OFFLINE", "")
}

func TestGSM8KFromTheHubEqualsTheLocalCopyAndIsCached(t *testing.T) {
	data, requests := testkit.Data(t, ""), 0
	hub(t, func(w http.ResponseWriter, r *http.Request) {
		requests++
		file := strings.TrimPrefix(r.URL.Path, "/datasets/openai/gsm8k/resolve/"+gsm8kRevision)
		http.ServeFile(w, r, filepath.Join(data, "gsm8k-parquet", file))
	})
	testkit.Must(Open(t.Context(), "gsm8k", Options{}))
	parquet := testkit.Must(Open(t.Context(), "gsm8k", Options{}))
	if requests != 2 {
		t.Errorf("made %d requests for two files", requests)
	}
	t.Setenv("RLTOOL_DATA", data)
	jsonl := testkit.Must(Open(t.Context(), "gsm8k", Options{}))
	if !reflect.DeepEqual(parquet.splits, jsonl.splits) {
		t.Error("Parquet and JSONL give different problems")
	}
	for split, want := range map[string]int{Train: 6973, Validation: 500, Test: 1319} {
		if got := len(jsonl.splits[split]); got != want {
			t.Errorf("%s has %d problems, want %d", split, got, want)
		}
	}
}

func TestOnlyTheDefaultFallsBackToWordmath(t *testing.T) {
	hub(t, http.NotFound)
	if _, err := Open(t.Context(), "gsm8k", Options{}); err == nil || !strings.Contains(err.Error(), "404") {
		t.Errorf("gsm8k by name gave %v", err)
	}
	source := testkit.Must(Open(t.Context(), "", Options{}))
	if source.Name != "wordmath" || !strings.Contains(source.Notices[0], "not GSM8K") {
		t.Errorf("the default gave %s with %q", source.Name, source.Notices)
	}
}

func TestWordmathIsStableAndItsSplitsShareNothing(t *testing.T) {
	source := wordmath()
	if source.SHA256 != wordmath().SHA256 {
		t.Error("two calls gave different problems")
	}
	digits, seen, shapes := regexp.MustCompile(`\d+`), map[string]string{}, map[string]bool{}
	for split, problems := range source.splits {
		for i, p := range problems {
			numbers := strings.Join(digits.FindAllString(p.Question, -1), " ")
			if other, found := seen[numbers]; found {
				t.Errorf("%s has the numbers of %s", p.ID, other)
			}
			seen[numbers] = p.ID
			if strings.Count(p.Solution, "<<") < 2 || strings.Contains(p.Question, "%!") ||
				strings.Contains(p.Question+p.Solution, "=-") {
				t.Fatalf("not a sound problem of several steps: %+v", p)
			}
			if split == Test && i < 100 {
				shapes[digits.ReplaceAllString(p.Solution, "")] = true
			}
		}
	}
	if len(shapes) < 12 {
		t.Errorf("the first 100 test problems have %d forms, want 12 or more", len(shapes))
	}
}
