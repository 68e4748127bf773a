// Package private knows the files that no tool may show to a model: those with gold answers, and those with keys.
package private

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var keyFile = regexp.MustCompile(`(?i)` + strings.Join([]string{
	`\.env(\.(local|dev|development|prod|production|bak|old))?~?$`,
	`\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfvars|tfstate)$`,
	`^id_(rsa|dsa|ecdsa|ed25519)`,
	`^(_netrc|kubeconfig|signing-key)$`,
	`^(client_secret|service[-_]?account).*\.json$`,
	`^(credentials|secrets?|(\w+[-_])?(api[-_]?keys?|token))(\.(json|ya?ml|toml|ini|txt))?$`,
}, "|"))

// IsName reports whether a file's name is a hidden one, or a usual one for keys.
func IsName(name string) bool { return strings.HasPrefix(name, ".") || keyFile.MatchString(name) }

// HoldsKeys is [IsName] for a file, and for the one that it links to.
func HoldsKeys(path string) bool {
	return IsName(filepath.Base(path)) || IsName(filepath.Base(realPath(path)))
}

var (
	recordExtensions = []string{".jsonl", ".ndjson", ".json", ".parquet", ".arrow", ".feather"}
	// A file of one of these kinds may as well be a document.
	tableExtensions = []string{".csv", ".tsv", ".xlsx", ".txt"}
	compression     = regexp.MustCompile(`\.(gz|zst|zstd|bz2)$`)
	// A split has one of the usual words in its name, or is in shards.
	splitName = regexp.MustCompile(`(^|[^a-z])(train(ing)?|test(ing)?|eval|val(id(ation)?)?|dev)([^a-z]|$)|\d-of-\d`)
	notData   = regexp.MustCompile(`^([.~]|license|readme|dataset_info)`)
)

// DataFiles returns the files that problems may be read from, where --data names these files and folders.
func DataFiles(paths []string) (files []string) {
	for _, given := range paths {
		if info, err := os.Stat(given); err == nil && info.IsDir() {
			files = append(files, dataFilesIn(given)...)
		} else if err == nil {
			files = append(files, given)
		}
	}
	return files
}

// dataFilesIn returns all files of records in a folder. Like --data, it takes a table if it is named after a split,
// or if there is no other data. A .txt file then counts only if it is the only table.
func dataFilesIn(dir string) (files []string) {
	var otherTables []string
	foundData := false
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		lower := compression.ReplaceAllString(strings.ToLower(name), "")
		isRecords := slices.Contains(recordExtensions, path.Ext(lower))
		isTable := slices.Contains(tableExtensions, path.Ext(lower)) && !notData.MatchString(path.Base(lower))
		isNearTop := strings.Count(name, "/") < 2
		switch {
		case err != nil, name == ".": // what cannot be read is not shown either
		case entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir():
		case isRecords, isTable && isNearTop && splitName.MatchString(lower):
			files = append(files, filepath.Join(dir, name))
			foundData = foundData || isNearTop && !notData.MatchString(path.Base(lower))
		case isTable && isNearTop:
			otherTables = append(otherTables, filepath.Join(dir, name))
		}
		return nil
	})
	for _, table := range otherTables {
		isText := path.Ext(compression.ReplaceAllString(strings.ToLower(table), "")) == ".txt"
		if !foundData && (!isText || len(otherTables) == 1) {
			files = append(files, table)
		}
	}
	return files
}
