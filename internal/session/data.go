package session

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/config"
)

// Data is the problems that options select.
type Data struct {
	Source *dataset.Source
	// Validation picks checkpoints, and HeldOut only reports.
	Train, Validation, HeldOut []dataset.Problem
	// Notices are what the user should know about them.
	Notices []string
	// EvalSHA256 is the digest of --eval-data, if there is any.
	EvalSHA256 string
	// SetAside has the problems that were held out of a source with no split for that.
	SetAside dataset.Known
}

// A GoldRule says whether a problem may lack its gold.
type GoldRule bool

// With a gold required, the error for a problem without one names its line and its field.
const (
	GoldOptional GoldRule = true
	GoldRequired GoldRule = false
)

// OpenSource reads a --data in the way that the options say.
func OpenSource(ctx context.Context, o *config.Options, name string, gold GoldRule) (*dataset.Source, error) {
	if o.Env != "" && gold == GoldRequired && (name == "" || name == dataset.Seeds) {
		return nil, usage.Errorf("the environment's own problems have no gold, which this reward or metric goes by; " +
			"use --reward env, or give rows with --data")
	}
	return catalog.Standard().OpenData(ctx, name, dataset.Options{
		Map:          o.Map,
		Prompt:       o.Prompt,
		Encoding:     o.Encoding,
		Decimal:      o.Decimal,
		GoldOptional: bool(gold),
		LongGolds:    takesLongGolds(o),
		ForWorlds:    o.Env != "" || o.User != "",
		Rules:        o.ReadingRules,
	})
}

// takesLongGolds reports whether a gold may be a text of several lines, such as a summary or a query.
// Where the grader is paid too, such a row is more likely a solution that lacks its answer.
func takesLongGolds(o *config.Options) bool {
	return o.Uses("f1") || o.Uses("py", "cmd") && !o.Uses("accuracy", "length", "step")
}

// OpenSplit reads the split of --data that the options name, or else the usual one, and shows the source's notices.
func (s *Session) OpenSplit(
	ctx context.Context, usual string, gold GoldRule,
) (*dataset.Source, []dataset.Problem, error) {
	o := &s.Options
	if o.Limit < 0 {
		return nil, nil, usage.Errorf("--limit %d is out of range; use 0 for all, or more", o.Limit)
	}
	source, err := OpenSource(ctx, o, o.Data, gold)
	if err != nil {
		return nil, nil, err
	}
	for _, notice := range source.Notices {
		s.Show.Notice(notice)
	}
	problems, err := source.Problems(o.Split, usual)
	return source, problems, err
}

// LoadData reads the training problems, and the held-out ones: from --eval-data, else from the source's
// test split, else from a part of it that is set aside. None is held out that is, or has been, trained on.
// It sets o.Data to the source's name.
func LoadData(ctx context.Context, o *config.Options, gold GoldRule, past History) (Data, error) {
	data, splits, err := loadSplits(ctx, o, gold, past)
	if err != nil {
		return Data{}, err
	}
	if len(data.Train) == 0 {
		return Data{}, usage.Errorf("%s has too few problems to hold some out and train on the rest; "+
			"add more, or give --eval-data", o.Data)
	}
	if !o.NoEval && !o.NoValidate {
		data.setValidationAside(splits, dataset.First(data.HeldOut, o.EvalLimit), o.ValidateLimit)
	}
	data.Train = dataset.First(data.Train, o.Limit)
	if !o.NoEval {
		data.Notices = slices.Concat(data.Notices, past.Notices())
	}
	data.dropTrained(past)
	data.HeldOut = dataset.First(data.HeldOut, o.EvalLimit)
	return data, nil
}

// LoadEvalSplit reads all the problems that --eval-split names, whether or not they were trained on.
func LoadEvalSplit(ctx context.Context, o *config.Options, gold GoldRule, past History) (Data, error) {
	data, _, err := loadSplits(ctx, o, gold, past)
	return data, err
}

// loadSplits returns all training problems and all of --eval-split, and the source of the former as it is split.
func loadSplits(
	ctx context.Context, o *config.Options, gold GoldRule, past History,
) (data Data, splits *dataset.Source, err error) {
	if splits, err = OpenSource(ctx, o, o.Data, gold); err != nil {
		return Data{}, nil, err
	}
	o.Data = splits.Name
	data = Data{Source: splits, Notices: splits.Notices}
	heldOut := splits
	if o.EvalData != "" {
		if heldOut, err = OpenSource(ctx, o, o.EvalData, gold); err != nil {
			return Data{}, nil, err
		}
		data.Notices = slices.Concat(data.Notices, heldOut.Notices)
		data.EvalSHA256 = heldOut.SHA256
	} else if !o.NoEval && !namesOwnEvalSplit(o, splits) {
		splits = splits.HoldOut(func(all []dataset.Problem) dataset.Known {
			data.SetAside, err = past.chooseHeldOut(all, data.Source.SHA256)
			return data.SetAside
		})
		heldOut = splits
	}
	if err == nil {
		data.Train, err = splits.Problems(o.Split, dataset.Train)
	}
	if err == nil && !o.NoEval {
		data.HeldOut, err = heldOut.Problems(o.EvalSplit, dataset.Test)
	}
	return data, splits, err
}

// namesOwnEvalSplit reports whether the user holds out a split of an unusual name, so that none need be made.
func namesOwnEvalSplit(o *config.Options, source *dataset.Source) bool {
	usual := []string{dataset.Train, dataset.Validation, dataset.Test, o.Split}
	return slices.Contains(source.Splits(), o.EvalSplit) && !slices.Contains(usual, o.EvalSplit)
}

// setValidationAside takes the end of the source's validation split, if that is neither trained on nor reported.
// Or else it takes the end of the training problems, but no more than a tenth of them.
func (d *Data) setValidationAside(source *dataset.Source, heldOut []dataset.Problem, limit int) {
	split, _ := source.Problems(dataset.Validation, "") // most sources have none
	split = split[max(0, len(split)-limit):]
	if len(split) >= config.LeastValidation && dataset.Overlap(slices.Concat(d.Train, heldOut), split) == nil {
		d.Validation = split
		return
	}
	if size := min(limit, len(d.Train)/10); size >= config.LeastValidation {
		cut := len(d.Train) - size
		d.Train, d.Validation = d.Train[:cut:cut], d.Train[cut:]
	}
}

// dropTrained leaves no problem in validation or held out that is or was trained on, and none in both.
func (d *Data) dropTrained(past History) {
	training := dataset.NewKnown(d.Train)
	trained := func(p dataset.Problem) bool { return training.Has(p) || past.Trained.Has(p) }
	d.Validation = slices.DeleteFunc(slices.Clone(d.Validation), trained)
	if len(d.Validation) < config.LeastValidation {
		d.Validation = nil
	}
	unseen := slices.DeleteFunc(slices.Clone(d.HeldOut), trained)
	if dropped := len(d.HeldOut) - len(unseen); dropped > 0 {
		first := d.HeldOut[slices.IndexFunc(d.HeldOut, trained)]
		d.Notices = append(d.Notices, fmt.Sprintf("overlap: %d of the %d problems to hold out (the first is %s) "+
			"are trained on, so they are left out of the score", dropped, len(d.HeldOut), first.ID))
	}
	d.HeldOut = slices.DeleteFunc(unseen, dataset.NewKnown(d.Validation).Has)
}

// DataPaths returns the files and folders that the problems are read from.
func DataPaths(o *config.Options) (paths []string) {
	for _, name := range []string{o.Data, o.EvalData} {
		if path := catalog.Standard().LocalPath(name); path != "" {
			paths = append(paths, path)
		}
	}
	usesGSM8K := cmp.Or(o.Data, o.Env, "gsm8k") == "gsm8k" || o.EvalData == "gsm8k"
	if root := os.Getenv("RLTOOL_DATA"); root != "" && usesGSM8K {
		paths = append(paths, filepath.Join(root, "gsm8k"))
	}
	return paths
}
