package reward

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/sandbox"
)

// Tests scores 1 if a reply's Python code passes its problem's tests, which run in the sandbox.
// It is an [io.Closer], and starts no process before it is used.
func Tests(options Options) Reward {
	return byTests{&sandbox.Sandbox{Python: options.Python, Status: options.status}}
}

type byTests struct{ sandbox *sandbox.Sandbox }

func (t byTests) Score(ctx context.Context, problem dataset.Problem, attempts []Attempt) ([]float64, error) {
	if err := t.check(problem); err != nil {
		return nil, err
	}
	scores := make([]float64, len(attempts))
	group, ctx := errgroup.WithContext(ctx)
	for i, attempt := range attempts {
		group.Go(func() error {
			passed, err := t.sandbox.Passes(ctx, sandbox.Tests(*problem.Tests), codeBlocks(attempt.Output))
			if passed {
				scores[i] = 1
			}
			return err
		})
	}
	return scores, group.Wait()
}

func (byTests) check(problem dataset.Problem) error {
	if problem.Tests == nil {
		return errors.New("the row has no tests; it needs MBPP's columns (text and test_list), " +
			"or HumanEval's (prompt, test and entry_point)")
	}
	return nil
}

// prepare refuses a machine that has no sandbox.
func (t byTests) prepare() error {
	_, err := t.sandbox.Open(context.Background())
	return err
}

func (t byTests) Close() error { return t.sandbox.Close() }

var (
	// A fence may follow a few words on its line, and be indented, as in a list.
	openingFence = regexp.MustCompile("^([ \t]*)(?:[^`]*[^`\\s][ \t]*)?(```+|~~~+)[ \t]*([\\w+-]*)[^`]*$")
	startOfCode  = regexp.MustCompile(`(?m)^(def \w+\(|[ \t]+return\b)`)
	pythonLabels = []string{"", "python", "python3", "py", "py3"}
)

// codeBlocks returns the blocks of Python in a reply, after any thinking. A reply without any is one block.
func codeBlocks(output string) (blocks []string) {
	said := afterThinking(output, lowerASCII(output))
	text := strings.ReplaceAll(output[said.start:said.end], "\r\n", "\n")
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		opening := openingFence.FindStringSubmatch(lines[i])
		if opening == nil {
			continue
		}
		block, length := blockAt(lines[i+1:], opening[1], opening[2])
		if slices.Contains(pythonLabels, strings.ToLower(opening[3])) && strings.TrimSpace(block) != "" {
			blocks = append(blocks, block)
		}
		i += length
	}
	// Code before the first fence has none, or is in a block that the prompt opened.
	if unfenced, _, _ := strings.Cut(text, "```"); blocks == nil || startOfCode.MatchString(unfenced) {
		return slices.Insert(blocks, 0, unfenced)
	}
	return blocks
}

// blockAt returns the code up to the closing fence, or to the end, and the number of lines that this takes.
func blockAt(lines []string, indent, fence string) (code string, length int) {
	var kept []string
	for _, line := range lines {
		line = strings.TrimPrefix(line, indent)
		// An indented fence is within the code, as in a docstring.
		if strings.HasPrefix(line, fence) {
			return strings.Join(kept, "\n"), len(kept) + 1
		}
		last, closes := strings.CutSuffix(strings.TrimRight(line, " "), fence)
		if closes && strings.TrimSpace(last) != "" {
			return strings.Join(append(kept, last), "\n"), len(kept) + 1
		}
		kept = append(kept, line)
	}
	return strings.Join(kept, "\n"), len(kept)
}
