package upkeep_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/ops/upkeep"
	"github.com/singerlake/singerlake/internal/testkit/awsfake"
	sim "github.com/singerlake/singerlake/internal/testkit/simulation"
	"github.com/singerlake/singerlake/writer"
)

// versionedNotes returns a SCHEMA of notes that has one more property for each version.
func versionedNotes(version int) string {
	properties := `"id":{"type":"integer"},"text":{"type":"string"}`
	for i := range version {
		properties += fmt.Sprintf(`,"c%d":{"type":["integer","null"]}`, i)
	}
	return sim.Schema("notes", properties, "id")
}

// addColumn adds a column as another engine would.
func addColumn(lake *sim.Lake) {
	m := lake.Table("notes").Head().Metadata
	id := m.LastColumnID() + 1
	fields := append(
		m.CurrentSchema().Fields(),
		ice.NestedField{ID: id, Name: fmt.Sprint("added", id), Type: ice.StringType{}},
	)
	next := ice.NewSchemaWithIdentifiers(len(m.Schemas()), m.CurrentSchema().IdentifierFieldIDs, fields...)
	lake.Update("notes", table.NewAddSchemaUpdate(next), table.NewSetCurrentSchemaUpdate(-1))
}

// copyUnderCovering replaces a file by one with all of the table's columns, as another engine's rewrite would.
func copyUnderCovering(t *testing.T, lake *sim.Lake, pick int) {
	ctx, notes := t.Context(), lake.Table("notes")
	sim.Check(t, notes.Commit(ctx, iceberg.Upkeep, func(tx *iceberg.Tx) error {
		files, err := tx.Files(ctx)
		sim.Check(t, err)
		f := files.Data[pick%len(files.Data)]
		footer, err := notes.CoveringFooter()
		sim.Check(t, err)
		w, shape, err := notes.NewRewriter(*footer, f, 1<<30)
		sim.Check(t, err)
		dead, err := files.Dead(ctx, f)
		sim.Check(t, err)
		for block, err := range notes.Scan(ctx, f, shape, nil) {
			sim.Check(t, err)
			sim.Check(t, w.Write(ctx, block.Without(dead), 1<<20))
		}
		copies, err := w.Finish(ctx, nil)
		sim.Check(t, err)
		return tx.Snapshot(ctx, iceberg.Delta{Action: iceberg.ActionCompact, Add: copies, Remove: []*iceberg.File{f}})
	}))
}

func TestASecondCompactionChangesNothing(t *testing.T) {
	for _, seed := range []uint64{0, 1, 2, 3, 4, 5, 12, 13, 17} { // from 12 on, each load has a new version
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			lake, random, version := sim.Local(t), rand.New(rand.NewPCG(seed, 3)), 0
			config := configOf(writer.Stream{
				LoadMethod:    []writer.LoadMethod{writer.Upsert, writer.AppendOnly, writer.History}[seed%3],
				FormatVersion: 2 + int(seed/3%2),
			})
			stream := &config.Streams[0]
			for step := range 14 {
				switch random.IntN(8) {
				case 0:
					stream.SortBy = [][]string{{}, {"text"}, {"bucket(4, id)", "id desc"}}[random.IntN(3)]
				case 1:
					stream.PartitionBy = [][]string{{}, {"bucket(2, id)"}, {"truncate(100, id)"}}[random.IntN(3)]
				case 2:
					if step > 0 {
						addColumn(lake)
						copyUnderCovering(t, lake, random.IntN(100))
					}
				}
				if seed >= 12 || random.IntN(5) == 0 {
					version++
				}
				lines := []string{versionedNotes(version)}
				for range []int{1, 20, 600}[random.IntN(3)] {
					lines = append(lines, sim.Record("notes", note(random.IntN(300), fmt.Sprint(random.Uint64()))))
				}
				lake.Load(config, lines...)
				if step < 13 && (seed >= 12 || random.IntN(5) > 0) {
					continue
				}
				rows, sizes := lake.Rows("notes"), []upkeep.Sizes{tinySizes, usualSizes}[random.IntN(2)]
				_, bookmark := replayNotes(t, lake, nil)
				sim.Check(t, compactNotes(t, lake, sizes))
				settled := lake.Table("notes").Head().Location
				sim.Check(t, compactNotes(t, lake, sizes))
				again, _ := replayNotes(t, lake, bookmark)
				if lake.Table("notes").Head().Location != settled || len(again) > 0 {
					t.Fatalf(
						"step %d: the second compaction made a commit, or %d records are sent again",
						step,
						len(again),
					)
				}
				lake.Expect("notes", rows...)
			}
			lake.ExpectTidy("notes")
		})
	}
}

func TestFilesOfManyVersionsMerge(t *testing.T) {
	lake := sim.Local(t)
	var want []string
	for version := 1; version <= 12; version++ {
		want = append(want, fmt.Sprintf(`{"c%d":7,"id":%d}`, version-1, version))
		lake.Load(writer.Config{}, versionedNotes(version), sim.Record("notes", want[version-1]))
		if version == 8 {
			if sim.Check(t, compactNotes(t, lake, usualSizes)); len(lake.Files("notes").Data) != 8 {
				t.Error("a few versions were merged")
			}
		}
	}
	sim.Check(t, compactNotes(t, lake, usualSizes))
	expireNotes(t, lake, -time.Hour)
	if got, _ := replayNotes(t, lake, nil); !slices.Equal(got, want) || len(lake.Files("notes").Data) != 2 {
		t.Errorf("%d files replay as %v", len(lake.Files("notes").Data), got)
	}
}

// beforeEach runs something just before each call of an operation, other than those that it makes itself.
func beforeEach(server *awsfake.Server, operation string, times int, run func(n int)) {
	var running atomic.Bool
	var count atomic.Int64
	server.SetFault(func(call awsfake.Call) awsfake.Fault {
		if call.Operation == operation && count.Load() < int64(times) && !running.Swap(true) {
			run(int(count.Add(1) - 1))
			running.Store(false)
		}
		return awsfake.None
	})
}

func TestCompactionKeepsUpWithAnUpserterAndAnExpiry(t *testing.T) {
	for name, c := range map[string]struct {
		before string
		stream writer.Stream
	}{
		"commits":  {"UpdateTable", writer.Stream{}},
		"sorted":   {"UpdateTable", writer.Stream{SortBy: []string{"text desc"}}},
		"moved":    {"UpdateTable", writer.Stream{PartitionBy: []string{"bucket(2, id)"}}},
		"format 3": {"UpdateTable", writer.Stream{FormatVersion: 3}},
		"reads":    {"GetObject", writer.Stream{}},
	} {
		t.Run(name, func(t *testing.T) {
			server := awsfake.Start(t)
			lake, notes := sim.OnAWS(t, server.URL), make([]string, 120)
			for id := range notes {
				notes[id] = note(id, "old")
			}
			for some := range slices.Chunk(notes, 30) {
				lake.Load(configOf(writer.Stream{FormatVersion: c.stream.FormatVersion}), noteLines(some...)...)
			}
			old := iceberg.Paths(lake.Files("notes").Data)
			lake.Load(configOf(c.stream), notesSchema)
			compacted := lake.Table("notes")
			beforeEach(server, c.before, 6, func(n int) {
				id := n * 37 % len(notes)
				notes[id], notes[n+1] = note(id, fmt.Sprint("new", n)), note(n+1, "newer")
				if _, _, err := lake.Try(writer.Config{}, sim.Input(noteLines(notes[id], notes[n+1])...)); err != nil {
					t.Error(err)
				}
				expireNotes(t, lake, -time.Hour)
			})
			sizes := usualSizes
			if name == "sorted" { // too little room to keep the sequences of the new file
				sizes.Work = 1500
			}
			done, err := upkeep.Compact(t.Context(), compacted, upkeep.CompactOptions{Sizes: sizes})
			server.SetFault(nil)
			isOld := func(f *iceberg.File) bool { return slices.Contains(old, f.Path) }
			if err != nil || done.Skipped > 0 || slices.ContainsFunc(lake.Files("notes").Data, isOld) {
				t.Errorf("compacted %+v: %v", done, err)
			}
			lake.Expect("notes", notes...)
			lake.ExpectTidy("notes")
		})
	}
}

func TestCompactionBesideCopyOnWriteTakesTheQuietFiles(t *testing.T) {
	server := awsfake.Start(t)
	lake := sim.OnAWS(t, server.URL)
	for id := range 4 {
		loadNotes(lake, note(id, "old"), note(id+10, "old"))
	}
	beforeEach(server, "UpdateTable", 3, func(int) {
		_, _, err := lake.Try(writer.Config{CopyOnWrite: true}, sim.Input(noteLines(note(0, "new"))...))
		if err != nil {
			t.Error(err)
		}
	})
	sim.Check(t, compactNotes(t, lake, usualSizes))
	if files := lake.Files("notes"); len(files.Data) > 3 || len(files.Deletes) > 0 || len(lake.Rows("notes")) != 8 {
		t.Errorf("%d data and %d delete files have %v", len(files.Data), len(files.Deletes), lake.Rows("notes"))
	}
	lake.ExpectTidy("notes")
}

func TestASmallLoadLeavesLargeFilesAlone(t *testing.T) {
	lake, random := sim.Local(t), rand.New(rand.NewPCG(4, 4))
	for id := range 8 { // of 5 MB each, which is more than a small load may read in all
		var text strings.Builder
		for range 700_000 {
			fmt.Fprintf(&text, "%016x", random.Uint64())
		}
		loadNotes(lake, note(id, text.String()))
	}
	for id := range 12 {
		loadNotes(lake, note(100+id, "a"))
	}
	auto := upkeep.Auto{Compact: true, Sizes: usualSizes, Log: slog.New(slog.DiscardHandler)}
	auto.AfterLoad(t.Context(), []*iceberg.Table{lake.Table("notes")})
	files, read := len(lake.Files("notes").Data), lake.Table("notes").Current().Number("removed-files-size")
	if files > 9 || read > 32<<20 {
		t.Errorf("%d files are left, and %d bytes were rewritten", files, read)
	}
}
