package dataset

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/rltool/rltool/internal/testkit"
)

// testdata/make.py writes the files in testdata.

func fixture(name string) string {
	return string(testkit.Must(os.ReadFile(filepath.Join("testdata", name))))
}

func gzipped(text string) string {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	testkit.Must(writer.Write([]byte(text)))
	_ = writer.Close() // a buffer takes all
	return out.String()
}

const twoRows = `{"question": "A?", "answer": 1}` + "\n" + `{"question": "B?", "answer": 2}` + "\n"

func TestCompressedFilesAreRead(t *testing.T) {
	for name, content := range map[string]string{
		"rows.jsonl.gz":  gzipped(twoRows),
		"joined.gz":      gzipped(twoRows[:20]) + gzipped(twoRows[20:]),
		"misnamed.jsonl": gzipped(twoRows),
		"plain.jsonl.gz": twoRows,
		"rows.CSV.GZ":    gzipped("question;answer\r\nA?;1\r\nB?;2"),
		"keyed.json.gz":  gzipped(`{"a": {"q": "A?", "a": 1}, "b": {"q": "B?", "a": 2}}`),
		"rows.jsonl.zst": string(testkit.Must(zstd.NewWriter(nil)).EncodeAll([]byte(twoRows), nil)),
		"rows.csv.bz2":   fixture("rows.csv.bz2"),
	} {
		if got := summary(t, testkit.WriteFile(t, name, content), Options{}); got != "A?>1|B?>2" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestAContainerThatCannotBeReadSaysWhy(t *testing.T) {
	var archive bytes.Buffer
	if err := tar.NewWriter(&archive).WriteHeader(&tar.Header{Name: "train.jsonl"}); err != nil {
		t.Fatal(err)
	}
	packed, stream := gzipped(twoRows), fixture("labels.arrow")
	// This row has 4 GB, and ends in the middle of a gzip member.
	endless := gzipped(`{"question": "`) + strings.Repeat(gzipped(strings.Repeat("x", 1<<20)), 4096) + packed[:20]
	for _, c := range []struct{ content, want string }{
		{packed[:len(packed)-4], "compressed file is damaged or cut short"},
		{packed[:5], "compressed file is damaged or cut short"},
		{endless, "line 1: the row is over the limit of 16 MB"},
		{archive.String(), "tar -xf"},
		{gzipped(archive.String()), "tar -xf"},
		{gzipped(fixture("labels.parquet")), "Parquet file within a compressed file"},
		{"\xfd7zXZ\x00\x00", "xz -dk"},
		{"PK\x03\x04", "unzip"},
		{"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
		{stream[:len(stream)-40], "Arrow file is damaged or cut short"},
		{fixture("types.feather")[:2000], "Arrow file is damaged or cut short"},
		{fixture("huge.feather"), "row 1: the row is over the limit of 16 MB"},
	} {
		if got := summary(t, testkit.WriteFile(t, "rows", c.content), Options{}); !strings.Contains(got, c.want) {
			t.Errorf("%.30q gave %.200q, without %q", c.content, got, c.want)
		}
	}
}

func TestUnpackingStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := new(fileReader).readCompressed(ctx, gzipFile, strings.NewReader(gzipped(twoRows)), "")
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func columnsAsJSON(p Problem, names ...string) string {
	var values []any
	for _, name := range names {
		values = append(values, p.Columns.Get(name))
	}
	return string(testkit.Must(json.Marshal(values)))
}

func TestFeaturesAreDecodedAtAnyDepth(t *testing.T) {
	for _, name := range []string{"testdata/labels.arrow", "testdata/labels.parquet"} {
		if got := summary(t, name, Options{}); got != "I won.>glad|I lost.>sad" {
			t.Fatalf("%s: %s", name, got)
		}
		problems := testkit.Must(Open(t.Context(), name, Options{})).whole
		for i, want := range []string{`[["glad","sad"],{"mood":"sad"},{"a":[1]}]`, `[[],{"mood":null},{"b":"x"}]`} {
			if got := columnsAsJSON(problems[i], "votes", "source", "extra"); got != want {
				t.Errorf("%s, row %d: %s", name, i+1, got)
			}
		}
	}
	if got := summary(t, "testdata/labels.parquet", Options{Rules: FirstRules}); got != "I won.>1|I lost.>0" {
		t.Errorf("by the first rules: %s", got)
	}
}

func TestArrowTypesBecomeThoseOfJSON(t *testing.T) {
	p := testkit.Must(Open(t.Context(), "testdata/types.feather", Options{})).whole[0]
	if p.Question != "Price?" || p.Gold != "1234567890.5" {
		t.Errorf("got %q and %q", p.Question, p.Gold)
	}
	got := columnsAsJSON(p, "category", "day", "long", "map", "missing", "null", "right", "share", "view")
	if got != `["shop","2024-03-01","text",{"k":1},null,null,true,0.1,"text"]` {
		t.Error(got)
	}
}

func TestASavedFolderIsReadAsItsRecordsListIt(t *testing.T) {
	dir := t.TempDir()
	old := []byte(fixture("saved/test/data-00000-of-00001.arrow"))
	if err := cmp.Or(
		os.CopyFS(dir, os.DirFS("testdata/saved")),
		os.CopyFS(filepath.Join(dir, "validation"), os.DirFS("testdata/saved/test")),
		os.WriteFile(filepath.Join(dir, "train/data-00000-of-00001.arrow"), old, 0o644),
		os.WriteFile(filepath.Join(dir, "train/cache-1f.arrow"), old, 0o644),
	); err != nil {
		t.Fatal(err)
	}
	if got := splitsOf(t, dir, Options{}); got != "hard: 5 + 5? | test: 4 + 4? | train: 1 + 1? 2 + 2? 3 + 3?" {
		t.Error(got)
	}
	if got := summary(t, filepath.Join(dir, "train"), Options{}); got != "1 + 1?>2|2 + 2?>4|3 + 3?>6" {
		t.Errorf("one Dataset: %s", got)
	}
	if err := os.Remove(filepath.Join(dir, "train/data-00001-of-00002.arrow")); err != nil {
		t.Fatal(err)
	}
	if got := summary(t, dir, Options{}); !strings.Contains(got, "data-00001-of-00002.arrow, which is missing") {
		t.Errorf("without a shard: %s", got)
	}
}

func TestPythonsWordsForNoNumberAreMissingValues(t *testing.T) {
	const row = `{"question": "Is NaN -Infinity?", "answer": "No", "a": NaN, "b": [-Infinity,Infinity, -1]}`
	p := testkit.Must(Open(t.Context(), testkit.WriteFile(t, "a.jsonl", row), Options{})).whole[0]
	if got := columnsAsJSON(p, "a", "b"); got != "[null,[null,null,-1]]" || p.Question != "Is NaN -Infinity?" {
		t.Errorf("got %q and %s", p.Question, got)
	}
	got := summary(t, testkit.WriteFile(t, "a.jsonl", twoRows+`{"question": "C?", "answer": NaN}`), Options{})
	if !strings.Contains(got, `line 3: field "answer"`) {
		t.Errorf("a gold of NaN: %s", got)
	}
}

func TestAnObjectMayBeATable(t *testing.T) {
	const ask, reply = `{"role": "user", "content": "A?"}`, `{"role": "assistant", "content": "1"}`
	for _, c := range []struct{ content, mapping, want string }{
		{`{"z": {"q": "A?", "a": 1}, "b\"}": {"q": "B?", "a": 2}}`, "", `z A?>1|b"} B?>2`},
		{`{"0": {"id": "x", "q": "A?", "a": 1}, "1": {"id": "y", "q": "B?", "a": 2}}`, "", "x A?>1|y B?>2"},
		{`{"p1": {"riddle": "A?", "key": 1}}`, "question=riddle,answer=key", "p1 A?>1"},
		{`{"p1": {"riddle": "A?", "key": 1}}`, "", `"key", "riddle"`},
		{"{\n\"p1\": {\n\"q\": \"A?\", \"a\": 1},\n\"p2\": {\"q\": \"B?\"}}", "", `line 4: field "a"`},
		{`{"question": {"10": "A?", "9": "B?"}, "answer": {"9": 2, "10": 1}}`, "", "10 A?>1|9 B?>2"},
		{`{"riddle": {"0": "A?"}, "key": {"0": 1}}`, "", `"key", "riddle"`},
		{`{"question": {"0": "A?", "1": "B?"}, "answer": {"0": 1}}`, "", "do not all have the same keys"},
		{`{"question": ["A?", "B?"], "answer": [1, 2]}`, "", "row-1 A?>1|row-2 B?>2"},
		{`{"question": ["A?", "B?"], "answer": [1]}`, "", `"question" has 2 values`},
		{`{"columns": ["question", "answer"], "index": [0], "data": [["A?", 1]]}`, "", "row-1 A?>1"},
		// Each of these is one row.
		{`{"messages": [` + ask + `, ` + reply + `]}`, "", "row-1 A?>1"},
		{`{"q": {"en": "A?", "de": "B?"}, "a": {"en": 1, "de": 2}}`, "question=q.en,answer=a.en", "row-1 A?>1"},
	} {
		source, err := Open(t.Context(), testkit.WriteFile(t, "a.json", c.content), Options{Map: c.mapping})
		var got []string
		if err != nil && strings.Contains(err.Error(), c.want) {
			continue
		} else if err == nil {
			for _, p := range source.whole {
				got = append(got, p.ID+" "+p.Question+">"+p.Gold)
			}
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("%s gave %q and %v, want %s", c.content, got, err, c.want)
		}
	}
	lists := testkit.WriteFile(t, "a.json", `{"question": ["A?"], "answer": [1]}`)
	if got := summary(t, lists, Options{Rules: FirstRules}); got != "A. A?>1" {
		t.Errorf("by the first rules: %s", got)
	}
}

func TestAnObjectKeyedByIDMayBeOverTheLimitOnARow(t *testing.T) {
	var text strings.Builder
	for i := range 20 {
		long := strings.Repeat("y", 1<<20)
		fmt.Fprintf(&text, ",\n\"p%d\": {\"question\": \"%d?\", \"answer\": 1, \"x\": NaN, \"y\": %q}", 20-i, i, long)
	}
	members := "{" + text.String()[1:]
	problems := testkit.Must(Open(t.Context(), testkit.WriteFile(t, "a.json", members+"}\n"), Options{})).whole
	if len(problems) != 20 || problems[19].ID != "p1" || problems[19].Question != "19?" {
		t.Errorf("got %d problems, and the last is %s", len(problems), problems[len(problems)-1].ID)
	}
	faults := map[string]string{"": "line 21: the object is never closed", "}\n{}": "line 22: more follows"}
	for end, want := range faults {
		if got := summary(t, testkit.WriteFile(t, "a.json", members+end), Options{}); !strings.Contains(got, want) {
			t.Errorf("with the end %q: %.200s", end, got)
		}
	}
}
