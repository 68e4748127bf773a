package trainer

import (
	"context"
	"fmt"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/extension"
	"github.com/rltool/rltool/internal/usage"
)

// Data is the problems that options select.
type Data struct {
	Source *dataset.Source
	// Validation picks checkpoints, and HeldOut only reports.
	Train, Validation, HeldOut []dataset.Problem
	// Notices are what the user should know about them.
	Notices []string

	evalSHA256 string
}

// Fewer problems than this could not show a clear drop.
const leastValidation = 16

// Reading returns the options that say how to read a file.
func (o *Options) Reading(goldOptional bool) dataset.Options {
	return dataset.Options{Map: o.Map, Encoding: o.Encoding, Decimal: o.Decimal, GoldOptional: goldOptional}
}

// Load reads the training problems, and the held-out ones: from EvalData, else from the source's
// test split, else from a part of it that is set aside.
func (o *Options) Load(ctx context.Context, goldOptional bool) (Data, error) {
	source, err := extension.Open(ctx, o.Data, o.Reading(goldOptional))
	if err != nil {
		return Data{}, err
	}
	o.Data = source.Name
	data, heldOut := Data{Source: source, Notices: source.Notices}, source
	if o.EvalData != "" {
		if heldOut, err = extension.Open(ctx, o.EvalData, o.Reading(goldOptional)); err != nil {
			return Data{}, err
		}
		data.Notices, data.evalSHA256 = slices.Concat(data.Notices, heldOut.Notices), heldOut.SHA256
	} else if !o.NoEval {
		source = source.HoldOut()
		heldOut = source
	}
	if data.Train, err = source.Problems(o.Split, dataset.Train); err != nil {
		return Data{}, err
	}
	if len(data.Train) == 0 {
		return Data{}, usage.Errorf("%s has too few problems to hold some out and train on the rest; add more, or give --eval-data", o.Data)
	}
	if !o.NoEval {
		data.HeldOut, err = heldOut.Problems(o.EvalSplit, dataset.Test)
	}
	if data.HeldOut = dataset.First(data.HeldOut, o.EvalLimit); !o.NoEval && !o.NoValidate {
		data.setValidationAside(source, o.ValidateLimit)
	}
	data.Train = dataset.First(data.Train, o.Limit)
	if shared := dataset.Overlap(data.Train, data.HeldOut); shared != nil {
		data.Notices = append(data.Notices, fmt.Sprintf("overlap: %d of the %d held-out problems (the first is %s) are also trained on, which flatters the score",
			len(shared), len(data.HeldOut), shared[0].ID))
	}
	return data, err
}

// setValidationAside takes the end of the source's validation split, if that is neither trained on nor reported.
// Or else it takes the end of the training problems, but no more than a tenth of them.
func (d *Data) setValidationAside(source *dataset.Source, limit int) {
	split, _ := source.Problems(dataset.Validation, "") // most sources have none
	if split = split[max(0, len(split)-limit):]; len(split) >= leastValidation && dataset.Overlap(slices.Concat(d.Train, d.HeldOut), split) == nil {
		d.Validation = split
	} else if cut := len(d.Train) - min(limit, len(d.Train)/10); len(d.Train)-cut >= leastValidation {
		d.Train, d.Validation = d.Train[:cut:cut], d.Train[cut:]
	}
}
