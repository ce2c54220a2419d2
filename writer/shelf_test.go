package writer_test

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	sim "github.com/singerlake/singerlake/internal/testkit/simulation"
	"github.com/singerlake/singerlake/writer"
)

const shelfPartitions = 100

var tightAndScattered = writer.Config{
	MemoryLimitMB: writer.MinMemoryLimitMB,
	Streams:       []writer.Stream{{Name: "s", PartitionBy: []string{fmt.Sprintf("bucket(%d, id)", shelfPartitions)}}},
}

// kilobyteRows returns rows of about a kilobyte each, and their records.
func kilobyteRows(count int) (rows, lines []string) {
	for id := range count {
		name := fmt.Sprintf("%01000d", id)
		rows, lines = append(rows, row(id, name)), append(lines, record(id, name))
	}
	return rows, lines
}

func mostRowGroups(t *testing.T, lake *sim.Lake) (most int) {
	t.Helper()
	table := lake.Table("s")
	for _, f := range lake.Files("s").Data {
		scanner, err := table.Open(t.Context(), f)
		sim.Check(t, err)
		most = max(most, len(scanner.Groups()))
	}
	return most
}

func TestATightLimitKeepsRowGroupsWhole(t *testing.T) {
	// The buffers' share is 21 MiB, and the shelf takes 32.
	for count, groups := range map[int]int{26_000: 1, 42_000: 2} {
		lake := sim.Local(t)
		rows, lines := kilobyteRows(count)
		lake.Load(tightAndScattered, append([]string{plain}, lines...)...)
		if got := mostRowGroups(t, lake); got != groups {
			t.Errorf("%d rows: a file has %d row groups, want %d", count, got, groups)
		}
		lake.Expect("s", rows...)
	}
}

func TestShelvedRowsMeetLaterRecordsOfTheirKeys(t *testing.T) {
	lake, config := sim.Local(t), tightAndScattered
	config.OnMissingProperty = writer.KeepMissing
	rows, lines := kilobyteRows(9000)
	for id := 0; id < len(rows); id += 100 {
		rows[id] = row(id, "later")
		lines = append(lines, record(id, "later"), sim.Record("s", fmt.Sprintf(`{"id":%d}`, id+1)))
	}
	lake.Load(config, append([]string{keyed}, lines...)...)
	lake.Expect("s", rows...)
	lake.ExpectTidy("s")
}

func TestShelvedRowsStayWhenAColumnIsAdded(t *testing.T) {
	lake, config := sim.Local(t), tightAndScattered
	config.OnNewProperty = writer.AddNew
	rows, lines := kilobyteRows(9000)
	const wider = `{"id":1,"name":"a","extra":true}`
	lake.Load(config, append(append([]string{plain}, lines...), sim.Record("s", wider))...)
	lake.Expect("s", append(rows, wider)...)
}

func TestALoadGoesOnWithoutATemporaryFolder(t *testing.T) {
	lake := sim.Local(t)
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	rows, lines := kilobyteRows(9000)
	warnings := warningsOf(lake, tightAndScattered, append([]string{plain}, lines...)...)
	if strings.Count(warnings, "set TMPDIR") != 1 {
		t.Errorf("want one warning that names TMPDIR, got %q", warnings)
	}
	lake.Expect("s", rows...)
}

func TestRowsUnderADoubtfulRuleStayOffTheShelf(t *testing.T) {
	lake, rule := sim.Local(t), pii("s", "namme", "drop")
	rule.PartitionBy = tightAndScattered.Streams[0].PartitionBy
	var log strings.Builder
	config := withRules(rule)
	config.MemoryLimitMB, config.Log = writer.MinMemoryLimitMB, slog.New(slog.NewTextHandler(&log, nil))
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing")) // so that any try at the shelf is logged
	_, lines := kilobyteRows(9000)
	_, _, err := lake.Try(config, sim.Input(append([]string{plain}, lines...)...))
	if expectError(t, err, `nearly matches "name"`); strings.Contains(log.String(), "TMPDIR") {
		t.Errorf("the load tried to shelve the rows: %s", &log)
	}
}

func TestEachCheckpointHasAShelfOfItsOwn(t *testing.T) {
	const perCheckpoint = 8000
	lake, config := sim.Local(t), tightAndScattered
	config.CheckpointInterval = time.Second
	rows, lines := kilobyteRows(2 * perCheckpoint)
	r := start(t, lake, config)
	r.send(plain)
	for some := range slices.Chunk(lines, perCheckpoint) {
		r.send(append(some, sim.State(1))...)
		<-r.states
	}
	sim.Check(t, r.end())
	lake.Expect("s", rows...)
}
