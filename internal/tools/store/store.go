// Package store is the SQLite file that holds an index and memories.
package store

import (
	"context"
	"database/sql"
	_ "embed" // for the schema
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/rltool/rltool/internal/base/usage"
)

const (
	applicationID = 0x726c746c // "rltl"
	// format is the latest that can be read. The schema is that of format 1.
	format = 2
)

//go:embed schema.sql
var schema string

// A Store is an open file, to be closed after use.
type Store struct {
	*sql.DB
	path string
}

// Open opens a file that exists, and cannot change it.
func Open(ctx context.Context, path string) (Store, error) {
	if _, err := os.Stat(path); err != nil {
		return Store{}, usage.Errorf(
			"%w; rltool index DIR --out FILE makes an index, and rltool ask --tools memory:FILE a memory", err)
	}
	// Not mode=ro, which could not roll back what a killed writer left.
	return open(ctx, path, "mode=rw&_pragma=query_only(1)", false)
}

// Create opens a file for writing, and makes it if there is none.
func Create(ctx context.Context, path string) (Store, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return Store{}, usage.Errorf("%s cannot be made: %w", path, err)
	}
	return open(ctx, path, "mode=rwc&_txlock=immediate&_pragma=secure_delete(1)", true)
}

func open(ctx context.Context, path, parameters string, mayCreate bool) (Store, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return Store{}, err
	}
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/"),
		RawQuery: parameters + "&_pragma=busy_timeout(30000)&_pragma=foreign_keys(1)",
	}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return Store{}, err
	}
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	s := Store{DB: db, path: path}
	if err := s.check(ctx, mayCreate); err != nil {
		_ = db.Close() // the first error says more
		return Store{}, usage.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// check refuses a file that is not rltool's, or has a later format. If it may, it gives an empty file the schema.
func (s Store) check(ctx context.Context, mayCreate bool) error {
	var id, version int
	err := s.QueryRowContext(ctx, "SELECT * FROM pragma_application_id, pragma_user_version").Scan(&id, &version)
	sqliteErr, isSQLiteErr := errors.AsType[*sqlite.Error](err)
	isNotDatabase := isSQLiteErr && sqliteErr.Code() == codes.SQLITE_NOTADB // refused below, in plainer words
	if err != nil && !isNotDatabase {
		return err
	}
	if info, err := os.Stat(s.path); err == nil && info.Size() == 0 && mayCreate {
		return s.Change(ctx, func(tx *sql.Tx) error {
			create := fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = 1; %s", applicationID, schema)
			_, err := tx.ExecContext(ctx, create)
			return err
		})
	}
	if id != applicationID {
		return errors.New("it is not an index or a memory of rltool's, and is left as it is; name another file")
	}
	if version > format {
		return fmt.Errorf("it has format %d, and this rltool reads up to %d; upgrade rltool", version, format)
	}
	return nil
}

// Change keeps all of what write does, or none of it.
func (s Store) Change(ctx context.Context, write func(*sql.Tx) error) error {
	tx, err := s.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := write(tx); err != nil {
		_ = tx.Rollback() // the first error says more
		return err
	}
	return tx.Commit()
}

// A Reader is a [Store] or one of its transactions.
type Reader interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Each scans each row of a query into columns, and then calls use.
func Each(ctx context.Context, from Reader, query string, args, columns []any, use func()) error {
	rows, err := from.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return err
		}
		use()
	}
	return rows.Err()
}
