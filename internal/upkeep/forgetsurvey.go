package upkeep

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/column"
	"github.com/singerlake/singerlake/internal/storage"
)

func (f *forgetting) search(ctx context.Context, file *iceberg.File) (hits column.RowSet, err error) {
	hits, ok := f.hits[file.Path]
	if !ok && f.matcher.mayMatch(file) {
		var s *iceberg.Scanner
		if s, err = f.table.Open(ctx, file); err == nil {
			hits, err = f.matcher.search(s)
		}
	}
	if err == nil {
		f.hits[file.Path] = hits
	}
	return hits, err
}

// survey looks for the values among live rows, deleted rows, old snapshots and orphans.
func (f *forgetting) survey(ctx context.Context) (err error) {
	t := f.table
	f.surveyed, f.report = t.Head().Location, Erased{HasColumn: f.matcher.hasColumn, Resumed: t.Property(iceberg.PropForgetting) != ""}
	f.report.InState = slices.ContainsFunc(f.erasure.Values, func(v string) bool { return strings.Contains(t.Property(iceberg.PropState), `"`+v+`"`) })
	if f.history, err = t.History(); err != nil {
		return err
	}
	if f.objects, err = listTable(ctx, t); err != nil {
		return err
	}
	if err := f.surveyLive(ctx); err != nil {
		return err
	}
	known := map[string]*iceberg.File{}
	if err := t.Reach(ctx, f.history.All, func(location string, file *iceberg.File) { known[storage.Canonical(location)] = file }); err != nil {
		return err
	}
	for _, file := range known {
		if file == nil || f.doomed[file.Path] != nil {
			continue
		}
		if hits, err := f.search(ctx, file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		} else if hits != nil {
			f.report.Copies++
		}
	}
	removed, err := t.Removed(ctx, f.history.All)
	if err != nil {
		return err
	}
	for _, file := range removed { // the entry outlives its file
		if known[storage.Canonical(file.Path)] == nil && f.matcher.shownBy(t, file) {
			f.report.Copies++
		}
	}
	if f.report.Rows > 0 || f.report.Copies > 0 {
		f.report.Snapshots = len(f.history.All)
	}
	for _, o := range f.objects {
		if _, ok := known[o.Location]; !ok && f.orphanMayMatch(ctx, o) {
			f.report.Copies++
		}
	}
	return ctx.Err()
}

// orphanMayMatch takes a file that cannot be read, such as a half-written one, for a match. So
// it does a manifest, whose bounds may show a value.
func (f *forgetting) orphanMayMatch(ctx context.Context, o storage.Object) bool {
	if !strings.HasPrefix(o.Location, storage.Canonical(f.table.Location())+"/data/") {
		return f.matcher.hasColumn && strings.HasSuffix(o.Location, ".avro")
	}
	s, err := iceberg.OpenParquet(ctx, f.table.Storage, o.Location, o.Size)
	if err != nil {
		return true
	}
	hits, err := f.matcher.search(s)
	return err != nil || hits != nil
}

func (f *forgetting) surveyLive(ctx context.Context) error {
	files, err := f.table.Files(ctx, f.table.Current())
	if err != nil {
		return err
	}
	f.doomed = map[string]column.RowSet{}
	for _, file := range files.Data {
		hits, err := f.search(ctx, file)
		if err == nil {
			err = f.doom(ctx, files, file, hits)
		}
		if err != nil {
			return err
		}
	}
	if err := f.followKeys(ctx, files); err != nil {
		return err
	}
	for _, rows := range f.doomed {
		f.report.Rows += rows.Len()
	}
	return nil
}

func (f *forgetting) doom(ctx context.Context, files *iceberg.Files, file *iceberg.File, rows column.RowSet) error {
	if rows == nil {
		return nil
	}
	dead, err := files.Dead(ctx, file)
	if live := rows.Minus(dead); live.Len() > 0 {
		f.doomed[file.Path] = f.doomed[file.Path].Union(live)
	}
	return err
}

// followKeys dooms the other live rows of the doomed ones' keys. A table has such earlier versions
// if it was appended to.
func (f *forgetting) followKeys(ctx context.Context, files *iceberg.Files) error {
	shape := f.matcher.appendedKey
	if shape == nil || len(f.doomed) == 0 {
		return nil
	}
	keys := map[string]bool{}
	for _, file := range files.Data {
		if rows := f.doomed[file.Path]; rows != nil {
			if err := f.table.ScanKeys(ctx, file, shape, nil, func(position int64, key []byte) {
				if rows.Has(position) && len(key) > len(shape.Leaves) { // nulls alone are nobody's key
					keys[string(key)] = true
				}
			}); err != nil {
				return err
			}
		}
	}
	for _, file := range files.Data {
		var same column.RowSet
		err := f.table.ScanKeys(ctx, file, shape, nil, func(position int64, key []byte) {
			if keys[string(key)] {
				same.Add(position)
			}
		})
		if err = errors.Join(err, f.doom(ctx, files, file, same)); err != nil {
			return err
		}
	}
	return nil
}
