package trainer

import (
	"github.com/rltool/rltool/internal/benchmark"
	"github.com/rltool/rltool/internal/catalog"
)

func benchmarkOf(data string) (benchmark.Benchmark, string) {
	b := catalog.Standard().Benchmark(data)
	return b, b.Name
}
