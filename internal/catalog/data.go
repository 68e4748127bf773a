package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/benchmark"
)

// Benchmark returns the one that a --data names. For any other source it is zero, and has no name.
func (c Catalog) Benchmark(data string) benchmark.Benchmark {
	name, _, hasArgument := strings.Cut(data, ":")
	b, known := c.Benchmarks[name]
	if !known || !hasArgument && b.Argument != "" {
		return benchmark.Benchmark{}
	}
	b.Name = name
	return b
}

// OpenData is [dataset.Open], which also knows the benchmarks.
func (c Catalog) OpenData(ctx context.Context, data string, options dataset.Options) (*dataset.Source, error) {
	b := c.Benchmark(data)
	if b.Name == "" {
		return dataset.Open(ctx, data, options)
	}
	_, argument, _ := strings.Cut(data, ":")
	source, err := b.Open(argument)
	if err != nil {
		return nil, err
	}
	source.Name = data
	for _, split := range append(source.Splits(), "") {
		problems, _ := source.Problems(split, "") // a source has splits, or else problems under none
		for i := range problems {
			problems[i].Benchmark = b.Name
		}
	}
	return source, nil
}

// ReadsRows reports whether a --data names files of rows, as opposed to a built-in set or a benchmark.
func (c Catalog) ReadsRows(data string) bool {
	return c.Benchmark(data).Name == "" && !slices.Contains([]string{"", "gsm8k", "wordmath", dataset.Seeds}, data)
}

// LocalPath returns the file or folder that a --data names, or "" if it names none.
func (c Catalog) LocalPath(data string) string {
	if c.Benchmark(data).Name != "" {
		_, folder, _ := strings.Cut(data, ":")
		return folder
	}
	if !c.ReadsRows(data) || strings.HasPrefix(data, "hf:") {
		return ""
	}
	return data
}
