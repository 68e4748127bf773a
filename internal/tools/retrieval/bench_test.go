package retrieval

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rltool/rltool/internal/testkit"
)

// BenchmarkSearch asks 100,000 chunks of 50 words, drawn by Zipf's law, with vectors as long as the default model's.
func BenchmarkSearch(b *testing.B) {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.05, 1, 50_000)
	text := func(words int) (text string) {
		for range words {
			text += fmt.Sprintf("w%d ", zipf.Uint64())
		}
		return text
	}
	files := map[string]string{}
	for i := range 1000 {
		var content strings.Builder
		for range 100 {
			fmt.Fprintf(&content, "# %s\n%s\n", text(2), text(50))
		}
		files[fmt.Sprint(i, ".md")] = content.String()
	}
	job := Job{Dir: testkit.WriteFolder(b, files), Out: filepath.Join(b.TempDir(), "x.db"),
		Embedder: embedder(b, func(text string) []float32 {
			vector, random := make([]float32, 384), rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(text))), 0))
			for i := range vector {
				vector[i] = float32(random.IntN(19) - 9)
			}
			return vector
		})}
	chunks := update(b, job).Chunks
	index := testkit.Must(Open(b.Context(), job.Out, false, "", func(string) {}))
	defer index.Close()
	var times []float64
	for b.Loop() {
		query, start := text(8), time.Now()
		testkit.Must(index.Search(b.Context(), query, DefaultTop))
		times = append(times, time.Since(start).Seconds()*1000)
	}
	slices.Sort(times)
	b.ReportMetric(float64(chunks), "chunks")
	b.ReportMetric(times[len(times)/2], "median-ms")
	b.ReportMetric(times[len(times)*99/100], "p99-ms")
}
