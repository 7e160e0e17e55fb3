// Package parquet reads and writes Parquet files with DuckDB. It runs in a command's process, never in a node's.
//
// Each file gets a database of its own, which can open no other file and loads no extension.
package parquet

import (
	"errors"
	"fmt"
	"strings"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/mantodb/manto/internal/cqltype"
)

const setup = `
	SET threads = 1;
	SET memory_limit = '1GB';
	SET temp_directory = '';
	SET TimeZone = 'UTC';
	SET enable_external_file_cache = false;
	SET autoinstall_known_extensions = false;
	SET autoload_known_extensions = false;
	SET allowed_paths = [%s];
	SET enable_external_access = false;
	SET lock_configuration = true;`

type database struct {
	handle duckdb.Database
	conn   duckdb.Connection
}

func openDatabase(paths ...string) (*database, error) {
	var config duckdb.Config
	defer duckdb.DestroyConfig(&config)
	duckdb.CreateConfig(&config)
	d, message := new(database), "DuckDB refused a connection"
	if duckdb.OpenExt("", &d.handle, config, &message) != duckdb.StateSuccess || duckdb.Connect(d.handle, &d.conn) != duckdb.StateSuccess {
		return nil, errors.New(message)
	}
	quoted := make([]string, len(paths))
	for i, path := range paths {
		quoted[i] = cqltype.QuoteString(path)
	}
	if err := d.execute(fmt.Sprintf(setup, strings.Join(quoted, ", "))); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *database) execute(sql string) error {
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	duckdb.Query(d.conn, sql, &result)
	return failure(duckdb.ResultError(&result))
}

// failure keeps the first line of DuckDB's message, which the statement follows. It returns nil for no message.
func failure(message string) error {
	if message, _, _ = strings.Cut(message, "\n"); message == "" {
		return nil
	}
	return errors.New(message)
}

func (d *database) close() {
	duckdb.Disconnect(&d.conn)
	duckdb.Close(&d.handle)
}
