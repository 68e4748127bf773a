package trainer

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
)

// Data is the problems that options select.
type Data struct {
	Source *dataset.Source
	// Validation picks checkpoints, and HeldOut only reports.
	Train, Validation, HeldOut []dataset.Problem
	// Notices are what the user should know about them.
	Notices []string

	evalSHA256 string
	// setAside has the problems that were held out of a source with no split for that.
	setAside dataset.Known
}

// Fewer problems than this could not show a clear drop.
const leastValidation = 16

// Reading returns the options that say how to read a file.
func (o *Options) Reading(goldOptional bool) dataset.Options {
	return dataset.Options{
		Map: o.Map, Prompt: o.Prompt, Encoding: o.Encoding, Decimal: o.Decimal, GoldOptional: goldOptional, Rules: o.ReadingRules,
	}
}

// Load reads the training problems, and the held-out ones: from EvalData, else from the source's
// test split, else from a part of it that is set aside. None is held out that is, or has been, trained on.
func (o *Options) Load(ctx context.Context, goldOptional bool, past History) (Data, error) {
	data, splits, candidates, err := o.split(ctx, goldOptional, past)
	if err != nil {
		return Data{}, err
	}
	if len(data.Train) == 0 {
		return Data{}, usage.Errorf("%s has too few problems to hold some out and train on the rest; add more, or give --eval-data", o.Data)
	}
	if !o.NoEval && !o.NoValidate {
		data.setValidationAside(splits, dataset.First(candidates, o.EvalLimit), o.ValidateLimit)
	}
	data.Train = dataset.First(data.Train, o.Limit)

	if !o.NoEval {
		data.Notices = slices.Concat(data.Notices, past.Notices())
	}
	training := dataset.NewKnown(data.Train)
	trained := func(p dataset.Problem) bool { return training.Has(p) || past.Trained.Has(p) }
	if data.Validation = slices.DeleteFunc(slices.Clone(data.Validation), trained); len(data.Validation) < leastValidation {
		data.Validation = nil
	}
	unseen := slices.DeleteFunc(slices.Clone(candidates), trained)
	if left := len(candidates) - len(unseen); left > 0 {
		data.Notices = append(data.Notices, fmt.Sprintf("overlap: %d of the %d problems to hold out (the first is %s) are trained on, so they are left out of the score",
			left, len(candidates), candidates[slices.IndexFunc(candidates, trained)].ID))
	}
	data.HeldOut = dataset.First(slices.DeleteFunc(unseen, dataset.NewKnown(data.Validation).Has), o.EvalLimit)
	return data, nil
}

// LoadEvalSplit reads all the problems that EvalSplit names, whether or not they were trained on.
func (o *Options) LoadEvalSplit(ctx context.Context, goldOptional bool, past History) (Data, error) {
	data, _, named, err := o.split(ctx, goldOptional, past)
	data.HeldOut = named
	return data, err
}

// split returns the data with its training problems, its source as it is split, and the problems of EvalSplit.
func (o *Options) split(ctx context.Context, goldOptional bool, past History) (data Data, splits *dataset.Source, evalSplit []dataset.Problem, err error) {
	if splits, err = catalog.Standard().OpenData(ctx, o.Data, o.Reading(goldOptional)); err != nil {
		return Data{}, nil, nil, err
	}
	o.Data = splits.Name
	data = Data{Source: splits, Notices: splits.Notices}
	heldOut := splits
	if o.EvalData != "" {
		if heldOut, err = catalog.Standard().OpenData(ctx, o.EvalData, o.Reading(goldOptional)); err != nil {
			return Data{}, nil, nil, err
		}
		data.Notices, data.evalSHA256 = slices.Concat(data.Notices, heldOut.Notices), heldOut.SHA256
	} else if !o.NoEval && !o.namesOwnEvalSplit(splits) {
		splits = splits.HoldOut(func(all []dataset.Problem) dataset.Known {
			data.setAside, err = past.choose(all, data.Source.SHA256)
			return data.setAside
		})
		heldOut = splits
	}
	if err == nil {
		data.Train, err = splits.Problems(o.Split, dataset.Train)
	}
	if err == nil && !o.NoEval {
		evalSplit, err = heldOut.Problems(o.EvalSplit, dataset.Test)
	}
	return data, splits, evalSplit, err
}

// namesOwnEvalSplit reports whether the user holds out a split of another name than the usual ones, so that none need be made.
func (o *Options) namesOwnEvalSplit(source *dataset.Source) bool {
	usual := []string{dataset.Train, dataset.Validation, dataset.Test, o.Split}
	return slices.Contains(source.Splits(), o.EvalSplit) && !slices.Contains(usual, o.EvalSplit)
}

// setValidationAside takes the end of the source's validation split, if that is neither trained on nor reported.
// Or else it takes the end of the training problems, but no more than a tenth of them.
func (d *Data) setValidationAside(source *dataset.Source, heldOut []dataset.Problem, limit int) {
	split, _ := source.Problems(dataset.Validation, "") // most sources have none
	if split = split[max(0, len(split)-limit):]; len(split) >= leastValidation && dataset.Overlap(slices.Concat(d.Train, heldOut), split) == nil {
		d.Validation = split
	} else if cut := len(d.Train) - min(limit, len(d.Train)/10); len(d.Train)-cut >= leastValidation {
		d.Train, d.Validation = d.Train[:cut:cut], d.Train[cut:]
	}
}

// DataPaths returns the files and folders that the problems are read from.
func (o *Options) DataPaths() (paths []string) {
	for _, name := range []string{o.Data, o.EvalData} {
		if path := LocalPath(name); path != "" {
			paths = append(paths, path)
		}
	}
	if root := os.Getenv("RLTOOL_DATA"); root != "" && (cmp.Or(o.Data, "gsm8k") == "gsm8k" || o.EvalData == "gsm8k") {
		paths = append(paths, filepath.Join(root, "gsm8k"))
	}
	return paths
}

// LocalPath returns the file or folder that a --data names, or "" if it names none.
func LocalPath(data string) string {
	if benchmark, name := benchmarkOf(data); name != "" {
		if benchmark.Argument == "" {
			return ""
		}
		return data[len(name)+1:]
	}
	if data == "gsm8k" || data == "wordmath" || strings.HasPrefix(data, "hf:") {
		return ""
	}
	return data
}
