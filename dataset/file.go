package dataset

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/rltool/rltool/internal/usage"
)

type questionAndAnswer struct {
	Question string `json:"question" parquet:"question,optional"`
	Answer   string `json:"answer" parquet:"answer,optional"`
}

func openFile(path string, _ Options) (*Source, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	var rows []questionAndAnswer
	if bytes.HasPrefix(content, []byte("PAR1")) {
		rows, err = parquet.Read[questionAndAnswer](bytes.NewReader(content), int64(len(content)))
	} else {
		for decoder := json.NewDecoder(bytes.NewReader(content)); err == nil && decoder.More(); {
			rows = append(rows, questionAndAnswer{})
			err = decoder.Decode(&rows[len(rows)-1])
		}
	}
	if err != nil {
		return nil, usage.Errorf("%s, row %d: %w", path, len(rows), err)
	}
	source := &Source{Name: path, SHA256: fmt.Sprintf("%x", sha256.Sum256(content))}
	stem := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	for i, row := range rows {
		problem := Problem{ID: fmt.Sprintf("%s-%d", stem, i), Question: row.Question}
		if problem.setAnswer(row.Answer); problem.Question == "" || problem.Gold == "" {
			return nil, usage.Errorf("%s, row %d: a question and an answer are both needed", path, i+1)
		}
		source.whole = append(source.whole, problem)
	}
	return source, nil
}
