package upkeep_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/ops/upkeep"
	"github.com/singerlake/singerlake/internal/rows/column"
	sim "github.com/singerlake/singerlake/internal/testkit/simulation"
	"github.com/singerlake/singerlake/reader"
	"github.com/singerlake/singerlake/writer"
)

// tinySizes make several files of a few thousand rows, and sort them through a temporary file.
var tinySizes = upkeep.Sizes{File: 16 << 10, RowGroup: 8 << 10, Work: 64 << 10}

func configOf(stream writer.Stream) writer.Config {
	stream.Name = "notes"
	return writer.Config{Streams: []writer.Stream{stream}}
}

// replayNotes returns the records that follow a bookmark, in order, and the next bookmark.
func replayNotes(t *testing.T, lake *sim.Lake, bookmark []byte) (records []string, next []byte) {
	t.Helper()
	r, err := reader.New(lake.Catalog, reader.Config{})
	sim.Check(t, err)
	for m, err := range r.Messages(t.Context(), bookmark) {
		if sim.Check(t, err); m.Type == "RECORD" {
			records = append(records, sim.Canonical(t, m.Record))
		} else if m.Type == "STATE" {
			next = m.State
		}
	}
	return records, next
}

// stored returns a column of longs as the files have it, in the order of their names.
func stored(t *testing.T, lake *sim.Lake, name string) (values []int64) {
	t.Helper()
	notes, files := lake.Table("notes"), lake.Files("notes").Data
	slices.SortFunc(files, func(a, b *iceberg.File) int { return strings.Compare(a.Path, b.Path) })
	shape := iceberg.OwnColumn(notes.Schema().Fields(), name)
	for _, f := range files {
		for block, err := range notes.Scan(t.Context(), f, shape, nil) {
			sim.Check(t, err)
			for _, value := range block.Values(shape.Fields[0]) {
				values = append(values, column.AsLong(value))
			}
		}
	}
	return values
}

func TestSortByTakesDirectionsNullOrdersAndTransforms(t *testing.T) {
	lines := []string{sim.Schema("notes", `"id":{"type":"integer"},"Full Name":{"type":["string","null"]},`+
		`"at":{"type":"string","format":"date-time"},"tags":{"type":"array","items":{"type":"string"}}`)}
	for id, rest := range []string{
		`"Full Name":"bo","at":"2026-01-02T09:00:00Z","tags":["x","y"]`,
		`"at":"2026-01-02T01:00:00Z"`,
		`"Full Name":"al","at":"1969-12-31T23:00:00Z","tags":[]`,
		`"Full Name":"bea","at":"2026-01-02T05:00:00Z"`,
	} {
		lines = append(lines, sim.Record("notes", fmt.Sprintf(`{"id":%d,%s}`, id, rest)))
	}
	lake := sim.Local(t)
	lake.Load(writer.Config{}, lines...)
	rows := lake.Rows("notes")
	for sortBy, want := range map[string][]int64{
		"Full Name":                            {1, 2, 3, 0},
		"full_name DESC":                       {0, 3, 2, 1},
		`"Full Name" desc nulls first`:         {1, 0, 3, 2},
		"truncate(1, Full Name) NULLS LAST":    {2, 0, 3, 1},
		"day(at);id descending":                {2, 3, 1, 0},
		"days(at) desc;at asc;full_name desc ": {1, 3, 0, 2},
	} {
		lake.Load(configOf(writer.Stream{SortBy: strings.Split(sortBy, ";")}), lines[0])
		sim.Check(t, compactNotes(t, lake, usualSizes))
		id := lake.Table("notes").Head().Metadata.DefaultSortOrder()
		got := stored(t, lake, "id")
		if !slices.Equal(got, want) || id == 0 || lake.Files("notes").Data[0].SortOrderID() != id {
			t.Errorf("%s gives %v under the order %d, want %v", sortBy, got, id, want)
		}
	}
	lake.Expect("notes", rows...)
	for sortBy, want := range map[string]string{"nope": "not a top-level column", "tags": "is a list", "day(id)": "is a long", "f(id)": "not a sort field"} {
		_, _, err := lake.Try(configOf(writer.Stream{SortBy: []string{sortBy}}), sim.Input(lines...))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", sortBy, err, want)
		}
	}
	lake.ExpectTidy("notes")
}

func TestReplayKeepsTheOrderOfArrivalThroughASort(t *testing.T) {
	lake, random := sim.Local(t), rand.New(rand.NewPCG(2, 2))
	config := configOf(writer.Stream{LoadMethod: writer.AppendOnly, SortBy: []string{"id"}})
	for range 3 {
		var notes []string
		for range 1500 {
			notes = append(notes, note(random.IntN(500), fmt.Sprint(random.Uint64())))
		}
		lake.Load(config, noteLines(notes...)...)
	}
	want, bookmark := replayNotes(t, lake, nil)
	expect := func(when string) {
		t.Helper()
		expireNotes(t, lake, -time.Hour)
		if got, _ := replayNotes(t, lake, nil); !slices.Equal(got, want) {
			t.Errorf("%s, a first replay has %d of %d records, or another order", when, len(got), len(want))
		}
		if again, _ := replayNotes(t, lake, bookmark); len(again) > 0 {
			t.Errorf("%s, %d records are sent again", when, len(again))
		}
	}
	sim.Check(t, compactNotes(t, lake, tinySizes))
	if files := len(lake.Files("notes").Data); files < 2 || !slices.IsSorted(stored(t, lake, "id")) {
		t.Errorf("the %d files are not sorted as one", files)
	}
	expect("after the sort")

	config.Streams[0].SortBy = []string{}
	lake.Load(config, notesSchema)
	sim.Check(t, compactNotes(t, lake, usualSizes))
	if files := lake.Files("notes").Data; len(files) != 1 || files[0].SortOrderID() != 0 {
		t.Errorf("%d files, of the order %d", len(files), files[0].SortOrderID())
	}
	expect("without the order")
}

func TestCompactionSortsByAnotherEnginesOrderOrElseByKey(t *testing.T) {
	lake := sim.Local(t)
	loadNotes(lake, note(3, "a"), note(1, "b"))
	loadNotes(lake, note(2, "c"))
	sim.Check(t, compactNotes(t, lake, usualSizes))
	got := stored(t, lake, "id")
	if !slices.Equal(got, []int64{1, 2, 3}) || lake.Files("notes").Data[0].SortOrderID() != 0 {
		t.Errorf("without an order, the file has %v", got)
	}
	text, _ := lake.Table("notes").Schema().FindFieldByName("text")
	order, err := table.NewSortOrder(1, []table.SortField{
		{
			SourceIDs: []int{text.ID},
			Transform: ice.IdentityTransform{},
			Direction: table.SortDESC,
			NullOrder: table.NullsLast,
		},
	})
	sim.Check(t, err)
	lake.Update("notes", table.NewAddSortOrderUpdate(&order), table.NewSetDefaultSortOrderUpdate(-1))
	loadNotes(lake, note(4, "d"))
	sim.Check(t, compactNotes(t, lake, usualSizes))
	if got := stored(t, lake, "id"); !slices.Equal(got, []int64{4, 2, 1, 3}) {
		t.Errorf("the file has %v", got)
	}
}

func TestOnlyASortOrderNeedsATemporaryFile(t *testing.T) {
	lake := sim.Local(t)
	loadNotes(lake, note(2, "a"))
	loadNotes(lake, note(1, "a"))
	t.Setenv("TMPDIR", t.TempDir()+"/missing")
	sizes := upkeep.Sizes{File: 1 << 20, RowGroup: 1 << 20, Work: 1}
	if err := compactNotes(t, lake, sizes); err != nil || len(lake.Files("notes").Data) != 1 {
		t.Error(err)
	}
	lake.Load(configOf(writer.Stream{SortBy: []string{"id"}}), notesSchema)
	if err := compactNotes(t, lake, sizes); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Error(err)
	}
	lake.ExpectTidy("notes")
}

func TestSortOrderFollowsAWidenedColumn(t *testing.T) {
	lake := sim.Local(t)
	head := func(kind string) string {
		return sim.Schema("notes", `"id":{"type":"integer"},"n":{"type":"`+kind+`"}`)
	}
	lake.Load(
		configOf(writer.Stream{SortBy: []string{"n"}}),
		head("integer"),
		sim.Record("notes", `{"id":1,"n":10}`),
		sim.Record("notes", `{"id":2,"n":9}`),
	)
	sim.Check(t, compactNotes(t, lake, usualSizes))
	lake.Load(writer.Config{OnTypeChange: writer.Widen}, head("string"))
	sim.Check(t, compactNotes(t, lake, usualSizes))
	notes := lake.Table("notes")
	n, _ := notes.Schema().FindFieldByName("n")
	got := stored(t, lake, "id")
	if !slices.Equal(got, []int64{1, 2}) || notes.Head().Metadata.SortOrder().Field(0).SourceID() != n.ID {
		t.Errorf("the file has %v under %s", got, notes.Head().Metadata.SortOrder())
	}
}

func TestCompactionMovesRowsToANewPartitioning(t *testing.T) {
	lake := sim.Local(t)
	loadNotes(lake, note(1, "a"), note(2, "b"), note(3, "gone"))
	lake.Load(configOf(writer.Stream{PartitionBy: []string{"text"}}), noteLines(note(3, "a"))...)
	_, bookmark := replayNotes(t, lake, nil)
	sim.Check(t, compactNotes(t, lake, usualSizes))
	var got []string
	for _, f := range lake.Files("notes").Data {
		got = append(got, fmt.Sprint(f.Partition.Values, f.Rows, strings.Count(f.Path, "/text=")))
	}
	again, _ := replayNotes(t, lake, bookmark)
	if slices.Sort(got); !slices.Equal(got, []string{"[a] 2 1", "[b] 1 1"}) || len(again) > 0 {
		t.Errorf("the files are %q, and %v is sent again", got, again)
	}
	loadNotes(lake, note(2, "c"))
	lake.Expect("notes", note(1, "a"), note(2, "c"), note(3, "a"))
	lake.ExpectTidy("notes")
}
