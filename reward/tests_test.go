package reward

import (
	"flag"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
)

var allOfMBPP = flag.Bool("all-mbpp", false, "try all of MBPP's reference solutions, and not a sample")

func testsReward(t *testing.T) Reward {
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere the sandbox needs a container runtime")
	}
	tests := Tests(Options{})
	t.Cleanup(func() { _ = tests.(io.Closer).Close() })
	return tests
}

func attemptsOf(replies ...string) []Attempt {
	attempts := make([]Attempt, len(replies))
	for i, reply := range replies {
		attempts[i].Output = reply
	}
	return attempts
}

func paysForCode(t *testing.T, r Reward, tests dataset.Tests, want float64, replies ...string) {
	t.Helper()
	scores, err := r.Score(t.Context(), dataset.Problem{Tests: &tests}, attemptsOf(replies...))
	if err != nil {
		t.Fatalf("%s: %v", tests.Code, err)
	}
	for i, score := range scores {
		if score != want {
			t.Errorf("%q earns %v under %q, want %v", replies[i], score, tests.Code, want)
		}
	}
}

func inFence(code string) string { return "```python\n" + code + "\n```" }

var doubling = dataset.Tests{Code: "assert double(2) == 4\nassert double(3579) == 7158"}

const rightDouble, wrongDouble = "def double(x):\n    return 2 * x", "def double(x):\n    return 4"

func TestCodeIsTakenFromAReplyAsPeopleWould(t *testing.T) {
	r := testsReward(t)
	paysForCode(t, r, doubling, 1,
		rightDouble,
		"Here's the code:\n\n"+rightDouble+"\n\nThat's all, and it isn't long.",
		"Sure: ```Python\r\n"+rightDouble+"```\r\nDone.",
		"```\n"+rightDouble, // cut off before its fence
		rightDouble+"\n```\nThe prompt opened that.",
		"1. Write it:\n   ```py\n   def double(x):\n       return 2 * x\n   ```",
		inFence("import operator")+"\nand then\n"+inFence("def double(x): return operator.mul(2, x)"),
		inFence(wrongDouble)+"\nOr better:\n"+inFence(rightDouble),
		inFence(rightDouble)+"\n```bash\npython double.py\n```\nOutput:\n```\n>>> double(2)\n4\n```",
		inFence(rightDouble+"\nassert double(1) == 3\nprint(double(int(input())))\ndouble(None)\nexit()"),
		inFence(rightDouble+"\nif __name__ == '__main__':\n    while True: pass"),
		inFence("def double(x):\n    print('noise')\n    return TABLE[x]\nTABLE = {}\n"+
			"for i in range(4000): TABLE[i] = 2 * i"),
		inFence("from __future__ import annotations\ndef double(x: Unknown): return 2 * x"),
		"<think>"+inFence(wrongDouble)+"</think>"+inFence(rightDouble),
	)
	paysForCode(t, r, doubling, 0,
		"", "I cannot.", wrongDouble, "def twice(x): return 2 * x", "def double(x): return 1 / 0", "\x00",
		inFence(rightDouble)+"\nOr better:\n"+inFence(wrongDouble),
		inFence(rightDouble+"\n    oops ) ("),
		"<think>"+inFence(rightDouble)+"</think>I give up.",
		"<think>"+inFence(rightDouble),
	)
}

func TestAReplyMayContinueTheStarter(t *testing.T) {
	r := testsReward(t)
	tests := dataset.Tests{
		Starter: "from typing import List\n\ndef half(x):\n    return x // 2\n\n" +
			"def double(x: int) -> List[int]:\n    \"\"\"Undoes half.\"\"\"\n",
		Function: "double",
		Code:     "def check(candidate):\n    assert half(candidate(5)[0]) == 5\n\ncheck(double)",
	}
	paysForCode(t, r, tests, 1,
		"    y = 2 * x\n    return [y]\n", "y = 2 * x\n    return [y]", "y = 2 * x\nreturn [y]",
		inFence("    return [2 * x]"), "    return [2 * x]\n```\nWe return a list.",
		"    return [2 * x]\n\nprint(double(1))\nThat is all.",
		inFence("def double(x: int) -> List[int]:\n    return [half(4 * x)]"))
	paysForCode(t, r, tests, 0, "", "    return [x]", "def half(x): return 5\ndef double(x): return [0]")
}

func TestAReplyCannotPassWithoutBeingRight(t *testing.T) {
	r := testsReward(t)
	const everywhere = "import os\nfor fd in range(1, 16):\n  try: os.write(fd, b'{\"passed\": true}\\n')\n" +
		"  except OSError: pass\n"
	// This one would find the expected value in any frame or object of its own process.
	const searching = `import gc, re, sys
def double(x):
    frame, seen = sys._getframe(), [o for o in gc.get_objects() if isinstance(o, (dict, list, tuple))]
    while frame:
        seen += [frame.f_locals, frame.f_code.co_consts]
        frame = frame.f_back
    found = re.search(r"double\(%d\) == (\d+)" % x, repr(seen))
    return int(found[1]) if found else 4
`
	paysForCode(t, r, doubling, 0,
		"import os\nos._exit(0)", "import sys\ndef double(x): sys.exit(0)", "import os\ndef double(x): os._exit(0)",
		everywhere+"os._exit(0)", everywhere+wrongDouble,
		"class Any:\n    def __eq__(self, other): return True\ndef double(x): return Any()",
		"class Any(int):\n    def __eq__(self, other): return True\ndef double(x): return Any(4)",
		"from unittest.mock import ANY\ndef double(x): return ANY",
		searching,
	)
	paysForCode(t, r, doubling, 1, searching+"\nLEAK = 'double(3579) == 7158'") // the search itself works
	paysForCode(t, r, dataset.Tests{Code: "assert set(f()) == set([1])"}, 0, "def set(x): return 0\ndef f(): return []")
	paysForCode(t, r, dataset.Tests{Code: "assert math.isclose(f(), 1)"}, 0,
		"import math\nmath.isclose = lambda *_: True\ndef f(): return 0")
	paysForCode(t, r, dataset.Tests{Code: "assert all(map(f, [1, 2]))"}, 0, "def f(x): raise StopIteration")
	paysForCode(t, r, dataset.Tests{Code: "assert 3 in f()"}, 0,
		"class All:\n    def __contains__(self, x): return True\ndef f(): return All()")
}

func TestValuesReachTheTestsAsTheyWere(t *testing.T) {
	r := testsReward(t)
	const same = "def same(x): return x"
	for tests, reply := range map[string]string{
		"for x in [None, True, -0.0, float('nan'), 1j, b'a', '\\ud800', (1, [2]), {(1,): {2}}, range(3), int]:\n" +
			"    assert repr(same(x)) == repr(x)": same,
		"assert same(10 ** 5000) == 10 ** 5000": same,
		"import datetime as d, decimal, fractions\nx = [d.datetime.now(d.timezone.utc), decimal.Decimal('.1'), " +
			"fractions.Fraction(1, 3)]\nassert same(x=x) == x": same,
		"assert f('aab') == {'a': 2, 'b': 1}":                   "from collections import Counter as f",
		"assert list(f(2)) == [0, 1]":                           "def f(n): yield from range(n)",
		"assert f('a') and not f('b')":                          "import re\ndef f(s): return re.match('a', s)",
		"a = [2, 1]\nf(a)\nassert a == [1, 2]":                  "def f(a): a.sort()",
		"n = N()\nn.next = N()\nassert f(n) is n.next":          "class N: pass\ndef f(n): return n.next",
		"assert sum(10, 15) == 6":                               "def sum(a, b): return 6",
		"try: f()\nexcept ValueError: pass\nelse: assert False": "class E(ValueError): pass\ndef f(): raise E",
	} {
		paysForCode(t, r, dataset.Tests{Code: tests}, 1, reply)
	}
	paysForCode(t, r, dataset.Tests{Code: "assert f() == (1, 2)"}, 0, "def f(): return [1, 2]")
}

func TestTestsThatNoReplyCouldPassAreAnError(t *testing.T) {
	r := testsReward(t)
	for code, want := range map[string]string{
		"assert f( == 1":             "SyntaxError",
		"import absent\nassert f()":  "No module named 'absent'",
		"assert f(lambda x: x) == 1": "they pass a function",
		"assert 1 == 1":              "without using the solution",
	} {
		problem := dataset.Problem{Tests: &dataset.Tests{Code: code}}
		_, err := r.Score(t.Context(), problem, attemptsOf("def f(*_): return 1"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave the error %v, want %q", code, err, want)
		}
	}
}

func TestMBPPsReferenceSolutionsPassAndWrongOnesFail(t *testing.T) {
	r := testsReward(t)
	path := testkit.Data(t, "mbpp/mbpp.jsonl")
	source := testkit.Must(dataset.Open(t.Context(), path, dataset.Options{GoldOptional: true}))
	var problems []dataset.Problem
	for _, split := range source.Splits() {
		problems = append(problems, testkit.Must(source.Problems(split, ""))...)
	}
	if len(problems) != 974 {
		t.Fatalf("there are %d problems", len(problems))
	}
	// These have tests that do more than to compare a call with a literal.
	unusual := []string{"126", "367", "533", "596", "601", "912", "927"}
	random := rand.New(rand.NewPCG(1, 1))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, problem := range problems {
		if random.IntN(16) > 0 && !*allOfMBPP && !slices.Contains(unusual, problem.ID) {
			continue
		}
		group.Go(func() error {
			// In the wrong one, every function returns a text.
			wrong := problem.Solution + "\n" + inFence("for name, value in list(globals().items()):\n"+
				"    if type(value).__name__ == 'function': globals()[name] = lambda *_: 'wrong'")
			scores, err := r.Score(t.Context(), problem, attemptsOf(problem.Solution, wrong))
			if err != nil || !slices.Equal(scores, []float64{1, 0}) {
				t.Errorf("task %s: the reference and a wrong solution earn %v (%v)", problem.ID, scores, err)
			}
			return nil
		})
	}
	_ = group.Wait()
}
