package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

// withHub is withScriptedWorker, with nothing cached and a Hub that answers by the number of the request, from 1.
func withHub(
	t *testing.T, answer func(request int32, w http.ResponseWriter, r *http.Request),
) (*httptest.Server, *atomic.Int32) {
	withScriptedWorker(t)
	requests := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer(requests.Add(1), w, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL)
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	t.Setenv("RLTOOL_CACHE", t.TempDir())
	for _, name := range []string{"RLTOOL_DATA", "HF_HUB_OFFLINE", "HF_TOKEN"} {
		t.Setenv(name, "")
	}
	return server, requests
}

// The scripted model solves none of these problems, so it is paid for their format.
const bareTrain = "train --steps 1 --eval-limit 4 --reward accuracy,format"

func TestWithoutAHubTheVerdictNamesWordmath(t *testing.T) {
	for cause, status := range map[string]int{"no connection": 0, "HF_HUB_OFFLINE": 500, "403": 403, "404": 404} {
		t.Run(cause, func(t *testing.T) {
			server, _ := withHub(t, func(_ int32, w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
			switch cause {
			case "no connection":
				server.Close()
			case "HF_HUB_OFFLINE":
				t.Setenv(cause, "1")
			}
			contains(t, rltool(t, 0, bareTrain).stdout, "problems of wordmath", "not GSM8K", cause)
			out := rltool(t, 0, bareTrain+" --no-eval --json")
			has(t, decode(t, out.stdout), map[string]any{"data": "wordmath"})
			resume := fmt.Sprint("train --steps 2 --resume ", decode(t, out.stdout)["run"])
			contains(t, rltool(t, 0, resume).stdout, "not GSM8K")
			contains(t, out.stdout, "not GSM8K")
			contains(t, rltool(t, exitFailed, bareTrain+" --data gsm8k").stderr, cause, "RLTOOL_DATA")
		})
	}
}

func TestAFaultOfTheHubNeverMovesARunToOtherData(t *testing.T) {
	busy := func(w http.ResponseWriter, status int, retryAfter string) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
	}
	for cause, c := range map[string]struct {
		answer   func(request int32, w http.ResponseWriter)
		requests int32
	}{
		"503 Service Unavailable": {func(_ int32, w http.ResponseWriter) { busy(w, 503, "0.01") }, 5},
		"try again in 1h":         {func(_ int32, w http.ResponseWriter) { busy(w, 429, "3600") }, 1},
		"sha256":                  {func(_ int32, w http.ResponseWriter) { _, _ = io.WriteString(w, "Sign in") }, 1},
		"renew HF_TOKEN":          {func(_ int32, w http.ResponseWriter) { busy(w, 401, "") }, 1},
		"403 Forbidden": {func(request int32, w http.ResponseWriter) { // a Hub that was there a moment ago
			busy(w, map[int32]int{1: 429, 2: 403}[request], "0.01")
		}, 2},
		"broke off": {func(request int32, w http.ResponseWriter) {
			if request < 5 {
				busy(w, 429, "0.01")
				return
			}
			w.Header().Set("Content-Length", "1000")
			_, _ = io.WriteString(w, "PAR1")
		}, 5},
	} {
		t.Run(cause, func(t *testing.T) {
			_, requests := withHub(t, func(request int32, w http.ResponseWriter, _ *http.Request) {
				c.answer(request, w)
			})
			t.Setenv("HF_TOKEN", "made-up")
			contains(t, rltool(t, exitFailed, bareTrain).stderr, cause, "RLTOOL_DATA")
			if requests.Load() != c.requests {
				t.Errorf("made %d requests, want %d", requests.Load(), c.requests)
			}
			if _, err := os.Stat("runs"); err == nil {
				t.Error("a run was started")
			}
		})
	}
}

func TestAPassingFaultOfTheHubIsRetried(t *testing.T) {
	withHub(t, func(request int32, w http.ResponseWriter, r *http.Request) {
		switch {
		case request == 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case strings.HasPrefix(r.URL.Path, "/api/"):
			_, _ = io.WriteString(w, `{"sha": "abc", "siblings": [{"rfilename": "rows.jsonl"}]}`)
		case request == 3:
			w.Header().Set("Content-Length", "1000") // and the download breaks off
		default:
			_, _ = io.WriteString(w, `{"question": "How many?", "answer": 7}`)
		}
	})
	contains(t, rltool(t, 0, "data show hf:me/sums").stdout, "How many?")
}
