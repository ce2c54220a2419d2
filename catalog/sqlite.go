package catalog

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/retry"
	"github.com/singerlake/singerlake/internal/storage"
)

// The tables are those of Iceberg's JDBC catalog, which PyIceberg and iceberg-go read too.
const sqliteTables = `
CREATE TABLE IF NOT EXISTS iceberg_tables (
  catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
  metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5) DEFAULT 'TABLE',
  PRIMARY KEY (catalog_name, table_namespace, table_name));
CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
  catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL, property_value VARCHAR(1000),
  PRIMARY KEY (catalog_name, namespace, property_key));`

const (
	ofTable    = ` WHERE catalog_name = 'default' AND table_namespace = ? AND table_name = ?`
	ofProperty = ` WHERE catalog_name = 'default' AND namespace = ? AND property_key = ?`
)

type sqliteStore struct {
	path   string
	policy *retry.Policy

	mu sync.Mutex
	db *sql.DB
}

func (c *Catalog) openSQLite() error {
	warehouse, uri := c.config.Warehouse, c.config.URI
	path := storage.Path(strings.TrimPrefix(uri, "sqlite:///"))
	switch {
	case !storage.IsLocal(warehouse) && !storage.IsS3(warehouse):
		return fmt.Errorf("warehouse is %q; use a folder or s3://BUCKET/PREFIX", warehouse)
	case uri == "" && storage.IsS3(warehouse):
		return errors.New("an SQLite catalog cannot lie in S3; set catalog.type to glue or rest, or catalog.uri to a local file")
	case uri == "":
		path = filepath.Join(storage.Path(warehouse), "catalog.db")
	case strings.Contains(path, "://"):
		return errors.New("catalog.uri is an address, but catalog.type is sqlite; set catalog.type to rest")
	}
	path = storage.Path(storage.Location(path))
	c.name, c.backend = "the SQLite catalog "+path, pointerCatalog{&sqliteStore{path: path, policy: c.policy}, c.storage, c.policy}
	return nil
}

// open connects on first use. Unless create is set, a missing file is ErrNoNamespace.
func (s *sqliteStore) open(ctx context.Context, create bool) (*sql.DB, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db != nil {
		return s.db, nil
	}
	_, err := os.Stat(s.path)
	if errors.Is(err, fs.ErrNotExist) && !create {
		return nil, ErrNoNamespace
	}
	if err := os.MkdirAll(filepath.Dir(s.path), 0o777); err != nil {
		return nil, err
	}
	address := url.URL{Scheme: "file", Path: strings.TrimPrefix(storage.Location(s.path), "file://"), RawQuery: "_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=synchronous(FULL)"}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	err = s.policy.Do(ctx, func() error {
		var have int
		err := db.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_master WHERE name IN ('iceberg_tables', 'iceberg_namespace_properties')`).Scan(&have)
		if err == nil && have < 2 {
			_, err = db.ExecContext(ctx, "PRAGMA journal_mode = WAL; BEGIN IMMEDIATE;"+sqliteTables+"COMMIT")
		}
		return s.classify(err)
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s.db = db
	return db, nil
}

func (s *sqliteStore) classify(err error) error {
	fault := (*sqlite.Error)(nil)
	if !errors.As(err, &fault) {
		return err
	}
	err = fmt.Errorf("the SQLite catalog %s: %w", s.path, err)
	switch fault.Code() & 0xFF {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED:
		return retry.Mark(err, retry.ErrThrottled)
	case sqlite3.SQLITE_IOERR: // the write may have reached the disk
		return retry.Mark(err, retry.ErrTransient)
	case sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT:
		return fmt.Errorf("%w; move the file away and run singerlake discover", err)
	}
	return err
}

func (s *sqliteStore) close() error {
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}

func (s *sqliteStore) tables(ctx context.Context, namespace string) (names []string, err error) {
	db, err := s.open(ctx, false)
	if err != nil {
		return nil, err
	}
	rows, err := db.QueryContext(ctx, `SELECT table_name FROM iceberg_tables WHERE catalog_name = 'default' AND table_namespace = ?`, namespace)
	if err != nil {
		return nil, s.classify(err)
	}
	for rows.Next() && err == nil {
		names = append(names, "")
		err = rows.Scan(&names[len(names)-1])
	}
	if err = errors.Join(err, rows.Err(), rows.Close()); err == nil && names == nil {
		err = db.QueryRowContext(ctx, `SELECT 1 FROM iceberg_namespace_properties WHERE catalog_name = 'default' AND namespace = ?`, namespace).Scan(new(int))
	}
	if errors.Is(err, sql.ErrNoRows) {
		return nil, ErrNoNamespace
	}
	return names, s.classify(err)
}

func (s *sqliteStore) entry(ctx context.Context, id iceberg.Ident) (e entry, err error) {
	var mark sql.NullString
	db, err := s.open(ctx, false)
	if err == nil {
		err = s.policy.Do(ctx, func() error {
			return s.classify(db.QueryRowContext(ctx, `SELECT metadata_location, (SELECT property_value FROM iceberg_namespace_properties`+ofProperty+`) FROM iceberg_tables`+ofTable,
				id.Namespace, mirrorProperty(id), id.Namespace, id.Name).Scan(&e.location, &mark))
		})
	}
	if errors.Is(err, ErrNoNamespace) || errors.Is(err, sql.ErrNoRows) {
		return e, ErrNoTable
	}
	e.mirror = parseMark(mark.String)
	return e, err
}

// prepare only makes the file. The namespace comes with its first table, in the same transaction.
func (s *sqliteStore) prepare(ctx context.Context, _ string) (string, error) {
	_, err := s.open(ctx, true)
	return "", err
}

type statement struct {
	text string
	args []any
}

// write runs statements in one transaction, unless the first changes no row.
func (s *sqliteStore) write(ctx context.Context, statements ...statement) error {
	db, err := s.open(ctx, true)
	if err != nil {
		return err
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return s.classify(err)
	}
	defer func() { _ = tx.Rollback() }() // a no-op after Commit
	for i, st := range statements {
		result, err := tx.ExecContext(ctx, st.text, st.args...)
		if err != nil {
			return s.classify(err)
		}
		if changed, err := result.RowsAffected(); i == 0 && changed == 0 {
			return cmp.Or(err, iceberg.ErrConflict)
		}
	}
	return s.classify(tx.Commit())
}

func setProperty(namespace, key, value string) statement {
	return statement{`INSERT OR REPLACE INTO iceberg_namespace_properties VALUES ('default', ?, ?, ?)`, []any{namespace, key, value}}
}

func removeMark(id iceberg.Ident) statement {
	return statement{`DELETE FROM iceberg_namespace_properties` + ofProperty, []any{id.Namespace, mirrorProperty(id)}}
}

func (s *sqliteStore) swap(ctx context.Context, id iceberg.Ident, old string, head *iceberg.Head, mark *mirrorMark) error {
	statements := []statement{{`UPDATE iceberg_tables SET metadata_location = ?, previous_metadata_location = ?` + ofTable + ` AND metadata_location = ?`,
		[]any{head.Location, old, id.Namespace, id.Name, old}}}
	if old == "" {
		statements = []statement{
			{`INSERT OR IGNORE INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location) VALUES ('default', ?, ?, ?)`, []any{id.Namespace, id.Name, head.Location}},
			setProperty(id.Namespace, "exists", "true"), removeMark(id),
		}
	}
	if mark != nil {
		statements = append(statements, setProperty(id.Namespace, mirrorProperty(id), mark.String()))
	}
	return s.write(ctx, statements...)
}

func (s *sqliteStore) drop(ctx context.Context, id iceberg.Ident) error {
	return s.policy.Do(ctx, func() error {
		return s.write(ctx, statement{`DELETE FROM iceberg_tables` + ofTable, []any{id.Namespace, id.Name}}, removeMark(id))
	})
}
