package importer

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"

	"chela/internal/state/store"
)

const nanoDatabaseFile = "messages.db"

// A nanoDatabase is a copy of NanoClaw's database. SQLite never sees the
// original, beside which even a reader may make or change files.
type nanoDatabase struct{ sql *sql.DB }

func openNanoDatabase(ctx context.Context, dir, scratch string) (nanoDatabase, error) {
	path := filepath.Join(dir, nanoDatabaseFile)
	if !exists(path) {
		return nanoDatabase{}, fmt.Errorf("there is no %s; name the checkout of a NanoClaw 1 that has run", path)
	}
	if err := copyDatabase(ctx, path, scratch, "NanoClaw"); err != nil {
		return nanoDatabase{}, err
	}
	db, err := store.OpenForeign(filepath.Join(scratch, nanoDatabaseFile))
	if err != nil {
		return nanoDatabase{}, err
	}
	// Its main agent could write the file, and a view in a table's place could run for ever.
	var tables int
	err = db.QueryRowContext(ctx, `SELECT count(*) FROM pragma_table_list
		WHERE type = 'table' AND name IN ('registered_groups', 'scheduled_tasks', 'messages')`).Scan(&tables)
	if err != nil || tables != 3 {
		db.Close()
		return nanoDatabase{}, fmt.Errorf("%s is damaged or from a very early NanoClaw; run NanoClaw 1.2 on it once",
			path)
	}
	return nanoDatabase{db}, nil
}

// A row holds text by column, since older files lack some. NULL is "".
type row map[string]string

// each visits a table's rows, the oldest first.
func (db nanoDatabase) each(ctx context.Context, table string, visit func(row) error) error {
	rows, err := db.sql.QueryContext(ctx, "SELECT * FROM "+table+" ORDER BY rowid")
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	values := make([]sql.NullString, len(columns))
	places := make([]any, len(columns))
	for i := range values {
		places[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(places...); err != nil {
			return err
		}
		r := make(row, len(columns))
		for i, column := range columns {
			r[column] = values[i].String
		}
		if err := visit(r); err != nil {
			return err
		}
	}
	return rows.Err()
}
