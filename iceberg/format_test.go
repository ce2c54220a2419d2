package iceberg_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	ice "github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/ops/alter"
	"github.com/singerlake/singerlake/internal/ops/erase"
	"github.com/singerlake/singerlake/internal/ops/upkeep"
	sim "github.com/singerlake/singerlake/internal/testkit/simulation"
	"github.com/singerlake/singerlake/writer"
)

var format3 = writer.Config{FormatVersion: 3}

// lineage is a row's _row_id and _last_updated_sequence_number.
type lineage struct{ id, updated int64 }

// lineages reads the table with iceberg-go, and returns the lineage of each live row by its id. A history's later
// versions of the id 1 count as 101, 201 and so on. It checks that each row has an id of its own.
func lineages(t *testing.T, lake *sim.Lake) map[int64]lineage {
	t.Helper()
	head := lake.Table("s").Head()
	whole, err := head.Whole()
	sim.Check(t, err)
	theirs := table.New([]string{"s"}, whole, head.Location, iceio.LoadFSFunc(nil, head.Location), nil)
	_, batches, err := theirs.Scan(table.WithRowLineage()).ToArrowRecords(t.Context())
	sim.Check(t, err)
	keys := map[lineage]int64{}
	for batch, err := range batches {
		sim.Check(t, err)
		long := func(name string, row int) int64 {
			values := batch.Column(batch.Schema().FieldIndices(name)[0]).(*array.Int64)
			if values.IsNull(row) {
				t.Fatalf("a row has no %s", name)
			}
			return values.Value(row)
		}
		for row := range int(batch.NumRows()) {
			l := lineage{long("_row_id", row), long("_last_updated_sequence_number", row)}
			if l.id >= whole.NextRowID() ||
				slices.ContainsFunc(slices.Collect(maps.Keys(keys)), func(o lineage) bool { return o.id == l.id }) {
				t.Fatalf("the row id %d is used twice, or is not below next-row-id", l.id)
			}
			keys[l] = long("id", row)
		}
	}
	rows := map[int64]lineage{}
	for _, l := range slices.SortedFunc(maps.Keys(keys), func(a, b lineage) int { return int(a.id - b.id) }) {
		key := keys[l]
		for rows[key] != (lineage{}) {
			key += 100
		}
		rows[key] = l
	}
	return rows
}

// expectLineage says what became of each row since before: "same", "updated" in a later commit, or "new".
func expectLineage(t *testing.T, lake *sim.Lake, before map[int64]lineage, want string) {
	t.Helper()
	var latest int64
	for _, l := range before {
		latest = max(latest, l.updated)
	}
	var got []string
	after := lineages(t, lake)
	for _, key := range slices.Sorted(maps.Keys(after)) {
		was, had := before[key]
		now, verdict := after[key], "wrong"
		switch {
		case now == was:
			verdict = "same"
		case now.updated > latest && had && now.id == was.id:
			verdict = "updated"
		case now.updated > latest:
			verdict = "new"
		}
		got = append(got, fmt.Sprint(key, ":", verdict))
	}
	if strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s\nbefore %v\n after %v", got, want, before, after)
	}
}

func compact(t *testing.T, handle *iceberg.Table, progress func(done, total int64)) {
	t.Helper()
	_, err := upkeep.Compact(
		t.Context(),
		handle,
		upkeep.CompactOptions{Sizes: upkeep.SizesOf(128, 512), Progress: progress},
	)
	sim.Check(t, err)
}

func upgrade(t *testing.T, lake *sim.Lake) {
	t.Helper()
	_, err := alter.Format(t.Context(), lake.Table("s"), 3, false)
	sim.Check(t, err)
}

func TestRewritesKeepRowLineage(t *testing.T) {
	const columns, gone = `"id":{"type":"integer"},"v":{"type":"integer"}`, `{"id":2,"_sdc_deleted_at":"2026-01-01T00:00:00Z"}`
	loading := func(config writer.Config, records ...string) func(*testing.T, *sim.Lake) {
		return func(_ *testing.T, lake *sim.Lake) {
			lines := []string{sim.Schema("s", columns, "id")}
			for _, record := range records {
				lines = append(lines, sim.Record("s", record))
			}
			lake.Load(config, append(lines, sim.State(1))...)
		}
	}
	for name, c := range map[string]struct {
		act  func(*testing.T, *sim.Lake)
		want string
	}{
		"upsert":         {loading(writer.Config{}, row(2)), "1:same 2:new 3:same 4:same"},
		"copy-on-write":  {loading(writer.Config{CopyOnWrite: true}, row(2)), "1:same 2:new 3:same 4:same"},
		"hard delete":    {loading(writer.Config{HardDelete: true}, gone), "1:same 3:same 4:same"},
		"marking delete": {loading(writer.Config{}, gone), "1:same 2:updated 3:same 4:same"},
		"partial record": {loading(writer.Config{OnMissingProperty: writer.KeepMissing}, row(2), row(5)), "1:same 2:updated 3:same 4:same 5:new"},
		"full refresh":   {loading(writer.Config{FullRefresh: true}, row(1), row(4)), "1:new 2:updated 3:updated 4:new"},
		"history":        {loading(writer.Config{LoadMethod: writer.History}, `{"id":2,"v":9}`), "1:updated 2:updated 3:updated 4:updated 102:new"},
		"compaction":     {func(t *testing.T, lake *sim.Lake) { compact(t, lake.Table("s"), nil) }, "1:same 2:same 3:same 4:same"},
		"merged manifests": {func(t *testing.T, lake *sim.Lake) {
			_, err := upkeep.MergeManifests(t.Context(), lake.Table("s"), false)
			sim.Check(t, err)
		}, "1:same 2:same 3:same 4:same"},
		"widening": {func(_ *testing.T, lake *sim.Lake) {
			lake.Load(writer.Config{OnTypeChange: writer.Widen}, sim.Schema("s", `"id":{"type":"integer"},"v":{"type":"string"}`, "id"), sim.Record("s", row(5)))
		}, "1:same 2:same 3:same 4:same 5:new"},
		"forget": {func(t *testing.T, lake *sim.Lake) {
			_, err := erase.Forget(t.Context(), lake.Table("s"), erase.Erasure{Column: "id", Values: []string{"2"}})
			sim.Check(t, err)
		}, "1:same 3:same 4:same"},
		"one of a file's rows is marked": {func(t *testing.T, lake *sim.Lake) {
			handle := lake.Table("s")
			compact(t, handle, nil)
			sim.Check(t, handle.Commit(t.Context(), iceberg.Load, func(tx *iceberg.Tx) error {
				files := lake.Files("s").Data
				mark := &iceberg.Mark{Column: iceberg.OwnColumn(tx.Layout().Columns, "_sdc_deleted_at").Fields[0].NestedField}
				mark.Rows.Add(1)
				copies, err := tx.Rewrite(t.Context(), files[0], nil, mark, 1<<20)
				sim.Check(t, err)
				return tx.Snapshot(t.Context(), iceberg.Delta{Action: iceberg.ActionActivate, Add: copies, Remove: files})
			}))
		}, "1:same 2:updated 3:same 4:same"},
	} {
		for _, version := range []int{2, 3} {
			t.Run(fmt.Sprint(name, ", made in format ", version), func(t *testing.T) {
				lake, config := sim.Local(t), writer.Config{FormatVersion: version}
				loading(config, row(4), `{"id":1,"v":1}`, `{"id":2,"v":1}`)(t, lake)
				loading(config, row(3), row(4))(t, lake)
				upgrade(t, lake)
				before := lineages(t, lake)
				c.act(t, lake)
				expectLineage(t, lake, before, c.want)
				compact(t, lake.Table("s"), nil)
				expectLineage(t, lake, before, c.want)
			})
		}
	}
}

func TestADataFileHasOneVectorInPlaceOfItsOtherDeletes(t *testing.T) {
	lake := sim.Local(t)
	load(lake, writer.Config{}, 1, 2, 3, 4)
	load(lake, writer.Config{}, 1)
	upgrade(t, lake)
	for id := 2; id <= 3; id++ {
		load(lake, writer.Config{}, id)
		deletes := lake.Files("s").Deletes
		if len(deletes) != 1 || !deletes[0].IsVector() || deletes[0].Rows != int64(id) {
			t.Fatalf("after %d upserts the delete files are %v", id, iceberg.Paths(deletes))
		}
	}
	lake.Expect("s", row(1), row(2), row(3), row(4))
	lake.ExpectTidy("s")
}

func TestRowIDsAfterAConflict(t *testing.T) {
	lake := sim.Local(t)
	load(lake, format3, 1, 2)
	load(lake, format3, 3)
	before, attempts := lineages(t, lake), 0
	sim.Check(t, lake.Table("s").Commit(t.Context(), iceberg.Upkeep, func(tx *iceberg.Tx) error {
		if attempts++; attempts == 1 {
			load(lake, format3, 4, 5)
		}
		return tx.Snapshot(
			context.WithoutCancel(t.Context()),
			iceberg.Delta{Action: iceberg.ActionCompact, Merge: true},
		)
	}))
	load(lake, format3, 6)
	expectLineage(t, lake, before, "1:same 2:same 3:same 4:new 5:new 6:new")
	var next int64
	for _, s := range lake.History("s").Main {
		if *s.FirstRowID != next {
			t.Errorf("snapshot %d has the first-row-id %d, want %d", s.SequenceNumber, *s.FirstRowID, next)
		}
		next += *s.AddedRows
	}
	if got := lake.Table("s").Head().Metadata.NextRowID(); got != next || attempts != 2 {
		t.Errorf("next-row-id is %d, want %d; attempts: %d", got, next, attempts)
	}
}

func TestRowLineageWhereACommitTakesOneSnapshot(t *testing.T) {
	lake := sim.Local(t)
	load(lake, format3, 1, 2)
	before, handle := lineages(t, lake), lake.Table("s")
	handle.Head().Limits.OneSnapshot = true
	sim.Check(t, handle.Commit(t.Context(), iceberg.Load, func(tx *iceberg.Tx) error {
		mark := &iceberg.Mark{Column: iceberg.OwnColumn(tx.Layout().Columns, "_sdc_deleted_at").Fields[0].NestedField}
		mark.Rows.Add(0)
		for _, mark := range []*iceberg.Mark{nil, mark, nil} {
			files, err := tx.Files(t.Context())
			sim.Check(t, err)
			copies, err := tx.Rewrite(t.Context(), files.Data[0], nil, mark, 1<<20)
			sim.Check(t, err)
			sim.Check(
				t,
				tx.Snapshot(
					t.Context(),
					iceberg.Delta{Action: iceberg.ActionActivate, Add: copies, Remove: files.Data},
				),
			)
		}
		return nil
	}))
	expectLineage(t, lake, before, "1:updated 2:same")
	if updated, current := lineages(t, lake)[1].updated, lake.Table("s").
		Current().
		SequenceNumber; updated != 2 ||
		current != 2 {
		t.Errorf("the row was updated at %d, and the table is at %d; want 2 for both", updated, current)
	}
}

func TestACompactionThatAnUpgradeOvertakesKeepsRowIDs(t *testing.T) {
	lake := sim.Local(t)
	load(lake, writer.Config{}, 1)
	load(lake, writer.Config{}, 2)
	var before map[int64]lineage
	compact(t, lake.Table("s"), func(int64, int64) {
		if before == nil {
			upgrade(t, lake)
			before = lineages(t, lake)
		}
	})
	expectLineage(t, lake, before, "1:same 2:same")
	if files := lake.Files("s").Data; len(files) != 1 {
		t.Errorf("%d files are left", len(files))
	}
}

func TestAPropertyMayBeNamedAsALineageColumn(t *testing.T) {
	lake := sim.Local(t)
	for _, record := range []string{`{"_row_id":"a"}`, `{"_row_id":"b"}`} {
		lake.Load(format3, sim.Schema("s", `"_row_id":{"type":"string"}`), sim.Record("s", record))
	}
	compact(t, lake.Table("s"), nil)
	lake.Expect("s", `{"_row_id":"a"}`, `{"_row_id":"b"}`)
}

func TestUnsupportedTypesAreRefusedByName(t *testing.T) {
	for want, field := range map[string]ice.NestedField{
		"variant":        {Type: ice.VariantType{}},
		"geometry":       {Type: ice.GeometryType{}},
		"geography":      {Type: ice.GeographyType{}},
		"unknown":        {Type: ice.UnknownType{}},
		"timestamp_ns":   {Type: ice.TimestampNsType{}},
		"timestamptz_ns": {Type: &ice.ListType{ElementID: 101, Element: ice.TimestampTzNsType{}}},
		"2^53":           {Type: ice.Int64Type{}, WriteDefault: int64(1<<53 + 1)},
	} {
		lake := sim.Local(t)
		load(lake, format3, 1)
		field.ID, field.Name = 100, "odd"
		added := ice.NewSchema(9, append(lake.Table("s").Schema().Fields(), field)...)
		lake.Update("s", table.NewAddSchemaUpdate(added), table.NewSetCurrentSchemaUpdate(-1))
		_, _, err := lake.Try(writer.Config{}, sim.Input(sim.Schema("s", `"id":{"type":"integer"}`, "id")))
		wantError(t, err, want)
		wantError(t, err, `"odd"`)
	}
}
