package dataset

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

const (
	gsm8kRepository = "openai/gsm8k"
	gsm8kRevision   = "740312add88f781978c0658806c59bc2815b9866"
	// The last problems of the training file pick settings, so that the test split only reports.
	gsm8kValidation = 500
)

var gsm8kSHA256 = map[string]string{
	Train: "ea82612ea9582142387730c793eb67d3b12849002bc0b7fa6f8efafa7351419d",
	Test:  "ee7b8da9e381df27b9e3f7758a159ab2bdaa4dbaa910546cbbc47e0cb44e4f59",
}

func openGSM8K(ctx context.Context) (*Source, error) {
	source := &Source{Name: "gsm8k", splits: map[string][]Problem{}}
	digest := sha256.New()
	hub := newHubClient()
	for _, split := range []string{Train, Test} {
		path, err := findGSM8K(ctx, split, hub)
		if err != nil {
			return nil, fmt.Errorf("GSM8K could not be had (%w). "+
				"Put its train.jsonl and test.jsonl in $RLTOOL_DATA/gsm8k, or set HF_ENDPOINT to a mirror", err)
		}
		file, err := openFile(ctx, path, Options{})
		if err != nil {
			return nil, err
		}
		for i := range file.whole {
			file.whole[i].ID = fmt.Sprintf("gsm8k-%s-%d", split, i)
		}
		source.Layout = file.Layout
		source.splits[split] = file.whole
		digest.Write([]byte(file.SHA256))
	}
	train := source.splits[Train]
	cut := len(train) - min(gsm8kValidation, len(train)/10)
	source.splits[Train] = train[:cut:cut]
	source.splits[Validation] = train[cut:]
	source.SHA256 = fmt.Sprintf("%x", digest.Sum(nil))
	return source, nil
}

// findGSM8K looks in $RLTOOL_DATA/gsm8k, then the caches, then on the Hub.
func findGSM8K(ctx context.Context, split string, hub *hubClient) (string, error) {
	onHub := "main/" + split + "-00000-of-00001.parquet"
	if root := os.Getenv("RLTOOL_DATA"); root != "" {
		for _, name := range []string{split + ".jsonl", split + ".parquet", onHub, filepath.Base(onHub)} {
			if path := filepath.Join(root, "gsm8k", name); exists(path) {
				return path, nil
			}
		}
	}
	return hubFile{gsm8kRepository, gsm8kRevision, onHub, gsm8kSHA256[split]}.fetch(ctx, hub)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
