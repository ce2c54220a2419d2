package upkeep

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/column"
	"github.com/singerlake/singerlake/internal/storage"
)

// maxAuditEntries bounds the table property that lists erasures.
const maxAuditEntries = 1000

// Erasure names the rows to forget.
type Erasure struct {
	// Column is a source or column name. Dots lead to nested fields.
	Column string
	Values []string
	// HashKey finds the values in a hashed column.
	HashKey string
	DryRun  bool
}

// Erased reports on an erasure, or on what one would do.
type Erased struct {
	// HasColumn is false if the values could only be among the rescued ones.
	HasColumn bool `json:"has_column"`
	// Rows counts the live rows, and Copies the other files that have or may have one of the values.
	Rows   int64 `json:"rows"`
	Copies int   `json:"copies"`
	// Snapshots counts those that are dropped: the table's whole history, if any of it has a value.
	Snapshots int `json:"snapshots"`
	// Resumed is set if an earlier erasure had not finished.
	Resumed bool `json:"resumed"`
	// InState is set if the stored STATE has one of the values. It is the tap's, and is left alone.
	InState bool `json:"in_state"`
}

// Needed reports whether there is anything to erase.
func (e Erased) Needed() bool { return e.Rows > 0 || e.Copies > 0 || e.Resumed }

// AuditEntry records an erasure without its values.
type AuditEntry struct {
	At     time.Time `json:"at"`
	Column string    `json:"column"`
	Values int       `json:"values"`
	Rows   int64     `json:"rows"`
}

// Forget erases rows from a table's storage, and drops its history. A load in progress stops at
// its next commit. If Forget is interrupted, running it again finishes the work.
func Forget(ctx context.Context, t *iceberg.Table, e Erasure) (report Erased, err error) {
	f := &forgetting{table: t, erasure: e, hits: map[string]column.RowSet{}}
	if f.matcher, err = newMatcher(t, e); err != nil {
		return report, err
	}
	if err = f.survey(ctx); err != nil || e.DryRun || !f.report.Needed() {
		return f.report, err
	}
	if err := checkCollectable(t); err != nil {
		return f.report, err
	}
	// Each listed file is from a run that this commit stops, so none of them can still be committed.
	var listed []storage.Object
	err = t.Commit(context.WithoutCancel(ctx), iceberg.Load, func(tx *iceberg.Tx) error {
		if t.Head().Location != f.surveyed {
			if err := f.survey(ctx); err != nil {
				return err
			}
		}
		objects := f.objects
		tx.WhenDone(func() { listed = objects })
		return f.stage(ctx, tx)
	})
	if err == nil {
		err = f.purge(ctx, listed)
	}
	return f.report, err
}

type forgetting struct {
	table   *iceberg.Table
	erasure Erasure
	matcher *matcher
	hits    map[string]column.RowSet // by file, of those that were searched

	// These are as of the head at the location surveyed.
	surveyed string
	report   Erased
	history  *iceberg.History
	objects  []storage.Object
	doomed   map[string]column.RowSet // live rows, by file
}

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
	if f.report.Rows > 0 || f.report.Copies > 0 {
		f.report.Snapshots = len(f.history.All)
	}
	for _, o := range f.objects {
		if _, ok := known[o.Location]; !ok && strings.HasPrefix(o.Location, storage.Canonical(t.Location())+"/data/") && f.orphanMayMatch(ctx, o) {
			f.report.Copies++
		}
	}
	return ctx.Err()
}

// orphanMayMatch takes a file that cannot be read, such as a half-written one, for a match.
func (f *forgetting) orphanMayMatch(ctx context.Context, o storage.Object) bool {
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

// stage leaves the table one snapshot, whose files have neither the rows nor any deleted row:
// those may be earlier versions of the same keys.
func (f *forgetting) stage(ctx context.Context, tx *iceberg.Tx) error {
	tx.Set(iceberg.PropForgetting, tx.ID())
	if tx.NewGeneration(); f.report.Rows > 0 || f.report.Copies > 0 && !f.report.Resumed {
		var audit []AuditEntry
		if err := f.table.Decode(iceberg.PropForgotten, &audit); err != nil {
			return err
		}
		audit = append(audit, AuditEntry{time.Now().UTC().Truncate(time.Second), f.erasure.Column, len(f.erasure.Values), f.report.Rows})
		tx.SetJSON(iceberg.PropForgotten, audit[max(0, len(audit)-maxAuditEntries):])
	}
	if f.report.Snapshots == 0 {
		return nil
	}
	files, err := tx.Files(ctx)
	if err != nil {
		return err
	}
	delta := iceberg.Delta{Action: iceberg.ActionForget, Remove: slices.Clone(files.Deletes)}
	for _, file := range files.Data {
		dead, err := files.Dead(ctx, file)
		if dead = dead.Union(f.doomed[file.Path]); err == nil && dead.Len() > 0 {
			var rewritten []*iceberg.File
			rewritten, err = tx.Rewrite(ctx, file, dead, nil, iceberg.RowGroupBytes)
			delta.Add, delta.Remove = append(delta.Add, rewritten...), append(delta.Remove, file)
		}
		if err != nil {
			return err
		}
	}
	delta.Count(iceberg.SumDeleted, f.report.Rows)
	if err := tx.Snapshot(ctx, delta); err != nil {
		return err
	}
	for name := range f.table.Head().Metadata.Refs() {
		if name != table.MainBranch {
			tx.RemoveRef(name)
		}
	}
	tx.RemoveSnapshots(f.history.All)
	return nil
}

// purge removes every listed file that the table no longer has, and then marks the work as done.
func (f *forgetting) purge(ctx context.Context, listed []storage.Object) error {
	t := f.table
	// The earlier metadata files are of no use once their snapshots are gone.
	orphans, err := unreferenced(ctx, t, listed, f.report.Snapshots == 0 && !f.report.Resumed)
	if err != nil {
		return err
	}
	locations := make([]string, len(orphans))
	for i, o := range orphans {
		locations[i] = o.Location
	}
	if err := t.Storage.Remove(ctx, locations...); err != nil {
		return err
	}
	return t.Commit(context.WithoutCancel(ctx), iceberg.Upkeep, func(tx *iceberg.Tx) error {
		tx.Set(iceberg.PropForgetting, "")
		return nil
	})
}
