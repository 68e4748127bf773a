package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
)

// An observation is all that a command did, without what differs between two runs or only repeats its options.
type observation struct {
	code    int
	printed string
	// facts are the lines that were printed, written or received, each after its place, in sorted order.
	facts []string
}

// difference returns a fact that only one of two observations has, or "" if they are equal.
func (o observation) difference(other observation) string {
	counts := map[string]int{}
	for _, fact := range o.facts {
		counts[fact]++
	}
	for _, fact := range other.facts {
		counts[fact]--
	}
	for _, fact := range slices.Concat(other.facts, o.facts) {
		if counts[fact] != 0 {
			return fact
		}
	}
	return ""
}

// An observer runs commands in the current folder, and after each removes all that it has added there.
type observer struct {
	inputs []string
	record string
	// urls has the servers' addresses, by the words that stand for them in a command line.
	urls map[string]string
}

func (o *observer) arguments(line string) []string {
	for word, url := range o.urls {
		line = strings.ReplaceAll(line, word, url)
	}
	return testkit.Must(shellquote.Split(line))
}

// keepInputs makes all that the folder holds by now outlast the commands.
func (o *observer) keepInputs() {
	for _, entry := range testkit.Must(os.ReadDir(".")) {
		o.inputs = append(o.inputs, entry.Name())
	}
}

func (o *observer) observe(t *testing.T, line string) (seen observation) {
	write(t, o.record, "")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	seen.code, seen.printed = runToItsEnd(ctx, o.arguments(line))
	places := o.takeFiles(t)
	places["exit code"] = fmt.Sprint(seen.code)
	places["printed"] = seen.printed
	places["received"] = strings.ReplaceAll(read(o.record), "\n\n", "\n")
	for place, text := range places {
		for _, noise := range noises {
			place = noise.pattern.ReplaceAllString(place, noise.steady)
			if strings.Contains(text, noise.hint) {
				text = noise.pattern.ReplaceAllString(text, noise.steady)
			}
		}
		for fact := range strings.SplitSeq(strings.Trim(text, "\n"), "\n") {
			seen.facts = append(seen.facts, place+": "+fact)
		}
	}
	slices.Sort(seen.facts)
	return seen
}

// noises are timings, ports, secrets and temporary names. A text without the hint cannot match, and is not searched.
var noises = []struct {
	hint    string
	pattern *regexp.Regexp
	steady  string
}{
	{"seconds", regexp.MustCompile(`seconds": ?[-+.e\d]+`), "seconds"},
	{"-", regexp.MustCompile(`-?\d{8}-\d{6}`), "DATE"},
	{"s\n", regexp.MustCompile(`(?m)(  +\d+s)+$`), ""},
	{"scored in", regexp.MustCompile(`scored in \w+`), "scored in"},
	{"about", regexp.MustCompile(`about .* for (\d+ steps)`), "$1"},
	{"GB free", regexp.MustCompile(`[\d.]+ GB free for`), "free for"},
	{"127.0.0.1:", regexp.MustCompile(`127\.0\.0\.1:\d+`), "HOST"},
	{"port", regexp.MustCompile(`port" "\d+`), "port"},
	{"token", regexp.MustCompile(`"token":"\w+"`), "TOKEN"},
	{"rltool-", regexp.MustCompile(`"model":"rltool-[^"]+"`), "ADAPTER"},
	{"rltool-", regexp.MustCompile(`rltool-([a-z]+-)?\d+`), "TEMPORARY"},
	{"unchecked-", regexp.MustCompile(`unchecked-\d+`), "TEMPORARY"},
	{"pid ", regexp.MustCompile(`pid \d+`), "pid"},
	{"lora_name", regexp.MustCompile(`"lora_name":"[^"]+"`), "ADAPTER"},
}

// takeFiles returns the contents of the new files by their paths, and removes them.
func (o *observer) takeFiles(t *testing.T) map[string]string {
	files := map[string]string{}
	for _, entry := range testkit.Must(os.ReadDir(".")) {
		if slices.Contains(o.inputs, entry.Name()) {
			continue
		}
		err := filepath.WalkDir(entry.Name(), func(path string, found fs.DirEntry, err error) error {
			if err == nil && !found.IsDir() {
				files[path] = withoutEchoes(path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		if err := os.RemoveAll(entry.Name()); err != nil {
			t.Fatal(err)
		}
	}
	return files
}

// withoutEchoes returns a file's content, less the options and their digests, which are stored whether used or not.
func withoutEchoes(path string) string {
	switch name := filepath.Base(path); {
	case name == run.InfoFile, name == run.LogFile, filepath.Ext(name) == ".db":
		return ""
	case name == run.EvalFile:
		var stored struct{ Result json.RawMessage }
		_ = json.Unmarshal([]byte(read(path)), &stored)
		return string(stored.Result)
	}
	return read(path)
}

// An announcement is the output of a command that serves, and passes on the URL that it prints.
type announcement chan string

func (a announcement) Write(text []byte) (int, error) {
	a <- strings.TrimSpace(string(text))
	return len(text), nil
}

// runToItsEnd runs a command. One that serves is used as a client would use it, and then stopped.
func runToItsEnd(ctx context.Context, args []string) (code int, printed string) {
	var stdout, stderr strings.Builder
	client := clients[args[0]]
	if client == nil {
		code = execute(ctx, args, strings.NewReader(""), &stdout, &stderr)
		return code, stderr.String() + stdout.String()
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	urls := make(announcement, 1)
	ended := make(chan int)
	go func() { ended <- execute(ctx, args, nil, urls, &stderr) }()
	select {
	case code = <-ended:
	case url := <-urls:
		code, printed = client(ctx, url)
		stop()
		<-ended
	}
	return code, stderr.String() + printed
}

var clients = map[string]func(ctx context.Context, url string) (code int, printed string){
	"serve": func(ctx context.Context, url string) (int, string) {
		const message = `{"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": ` +
			`{"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "Q"}]}}}`
		url = strings.TrimSuffix(url, "v1") + "a2a"
		request := testkit.Must(http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(message)))
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("A2A-Version", "1.0")
		response := testkit.Must(http.DefaultClient.Do(request))
		defer http.DefaultClient.CloseIdleConnections()
		defer response.Body.Close()
		reply := string(testkit.Must(io.ReadAll(response.Body)))
		if !strings.Contains(reply, `"result"`) {
			return exitFailed, regexp.MustCompile(`"message":"[^"]*"`).FindString(reply)
		}
		return 0, strings.Join(regexp.MustCompile(`"text":"[^"]*"`).FindAllString(reply, -1), "\n")
	},
	"worker": func(ctx context.Context, url string) (int, string) {
		var printed strings.Builder
		const line = "train --model guesses --trust-remote-code --data rows.jsonl --algo sft --steps 1 --no-eval " +
			"--server vllm --out r --learner "
		code := execute(ctx, strings.Fields(line+url), nil, io.Discard, &printed)
		return code, printed.String()
	},
}
