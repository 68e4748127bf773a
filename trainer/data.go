package trainer

import (
	"context"
	"fmt"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/usage"
)

// Data is the problems that options select.
type Data struct {
	Source         *dataset.Source
	Train, HeldOut []dataset.Problem
	// Notices are what the user should know about them.
	Notices []string
}

// Reading returns the options that say how to read a file.
func (o *Options) Reading(goldOptional bool) dataset.Options {
	return dataset.Options{Map: o.Map, Encoding: o.Encoding, Decimal: o.Decimal, GoldOptional: goldOptional}
}

// Load reads the training problems, and the held-out ones: from EvalData, else from the source's
// test split, else from a part of it that is set aside.
func (o *Options) Load(ctx context.Context, goldOptional bool) (Data, error) {
	source, err := dataset.Open(ctx, o.Data, o.Reading(goldOptional))
	if err != nil {
		return Data{}, err
	}
	o.Data = source.Name
	data, heldOut := Data{Source: source, Notices: source.Notices}, source
	if o.EvalData != "" {
		if heldOut, err = dataset.Open(ctx, o.EvalData, o.Reading(goldOptional)); err != nil {
			return Data{}, err
		}
		data.Notices = slices.Concat(data.Notices, heldOut.Notices)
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
	data.Train, data.HeldOut = dataset.First(data.Train, o.Limit), dataset.First(data.HeldOut, o.EvalLimit)
	if shared := dataset.Overlap(data.Train, data.HeldOut); shared != nil {
		data.Notices = append(data.Notices, fmt.Sprintf("overlap: %d of the %d held-out problems (the first is %s) are also trained on, which flatters the score",
			len(shared), len(data.HeldOut), shared[0].ID))
	}
	return data, err
}
