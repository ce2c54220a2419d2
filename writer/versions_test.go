package writer_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/singerlake/singerlake/iceberg"
	sim "github.com/singerlake/singerlake/internal/testkit/simulation"
	"github.com/singerlake/singerlake/writer"
)

func TestEachVersionGetsOneSnapshot(t *testing.T) {
	lake, second := sim.Local(t), sim.Schema("s", `"id":{"type":"string"},"clientName":{"type":"string"}`)
	other := `{"id":"x","clientName":"b"}`
	result := lake.Load(defaults, plain, record(1, "a"), second, sim.Record("s", other), plain, record(2, "c"))
	lake.Expect("s", row(1, "a"), other, row(2, "c"))
	table, snapshots := lake.Table("s"), lake.History("s").Main
	ledger, err := table.Ledger()
	if err != nil || len(ledger) != 2 || len(snapshots) != 2 || result.Streams[0].Version != 1 ||
		table.Property(iceberg.PropFingerprint) != ledger[0].Fingerprint {
		t.Fatalf("ledger %v, %d snapshots, result %v, error %v", ledger, len(snapshots), result, err)
	}
	for i, s := range snapshots {
		if entry := ledger[i]; entry.SnapshotID != s.SnapshotID || entry.SchemaID != *s.SchemaID ||
			entry.Fingerprint != s.Get(iceberg.PropFingerprint) {
			t.Errorf("v%d is %v, and its snapshot %v", i+1, entry, s)
		}
	}
	for _, f := range lake.Files("s").Data {
		version := slices.IndexFunc(ledger, func(e iceberg.LedgerEntry) bool { return e.SnapshotID == f.Snapshot })
		if !strings.Contains(f.Path, "/data/"+ledger[version].Fingerprint+"/") {
			t.Errorf("%s is not in its version's folder", f.Path)
		}
	}
	for _, name := range []string{"id", "id__string", "name", "clientname", "_sdc_sequence", "_sdc_extracted_at", "_sdc_table_version", "_sdc_rescued"} {
		if _, ok := table.Schema().FindFieldByName(name); !ok {
			t.Errorf("the column %s is missing", name)
		}
	}
}

func TestOddValuesAreRescuedOrRefused(t *testing.T) {
	lake, odd := sim.Local(t), `{"id":"many","name":"a","more":[1]}`
	rescued := lake.Load(defaults, plain, sim.Record("s", odd)).Streams[0].Rescued
	if lake.Expect("s", odd); rescued["id"] != 1 || rescued["more"] != 1 {
		t.Errorf("counted %v", rescued)
	}
	_, _, err := lake.Try(writer.Config{FailOnInvalidValue: true}, sim.Input(plain, sim.Record("s", odd)))
	expectError(t, err, "line 2", `stream "s"`, `"id"`)
}

func TestCrashedTapCostsNoRows(t *testing.T) {
	lake := sim.Local(t)
	lake.Load(defaults, plain, sim.Versioned("s", 1, row(1, "old")))
	_, _, err := lake.Try(writer.Config{LoadMethod: writer.Overwrite}, sim.Input(plain, sim.State(1), record(2, "new")))
	expectError(t, err, "require_final_state")
	lake.Expect("s", row(1, "old"))

	hard := writer.Config{HardDelete: true}
	lake.Load(hard, plain, sim.Activate("s", 2), sim.State(1), record(2, "new"))
	lake.Expect("s", row(1, "old"), row(2, "new"))
	lake.Load(hard, plain, record(3, "resumed"), sim.State(2))
	lake.Expect("s", row(2, "new"), row(3, "resumed"))
}

func TestOwnership(t *testing.T) {
	for name, c := range map[string]struct {
		key, value, want string
		adoptable        bool
	}{
		"another tap's":    {iceberg.PropTap, "other", `"other"`, true},
		"another writer's": {iceberg.PropFormat, "", "not created by", true},
		"a newer format":   {iceberg.PropFormat, "3", "upgrade", false},
	} {
		t.Run(name, func(t *testing.T) {
			lake := sim.Local(t)
			lake.Load(defaults, plain, record(1, "a"))
			sim.Check(
				t,
				lake.Table("s").
					Commit(t.Context(), iceberg.Upkeep, func(tx *iceberg.Tx) error { tx.Set(c.key, c.value); return nil }),
			)
			_, _, err := lake.Try(defaults, sim.Input(plain, record(2, "b")))
			expectError(t, err, c.want)
			_, _, err = lake.Try(writer.Config{Adopt: true}, sim.Input(plain, record(2, "b")))
			if (err == nil) != c.adoptable {
				t.Fatalf("adoption gave %v", err)
			}
			if c.adoptable {
				lake.Load(defaults, plain, record(3, "c"))
				lake.Expect("s", row(1, "a"), row(2, "b"), row(3, "c"))
			}
		})
	}
}

func TestStreamsWhoseNamesCollideKeepTheirTables(t *testing.T) {
	lake := sim.Local(t)
	lake.Load(
		defaults,
		sim.Schema("a-b", idAndName),
		sim.Schema("a_b", idAndName),
		sim.Record("a-b", row(1, "x")),
		sim.Record("a_b", row(2, "y")),
	)
	lake.Load(defaults, sim.Schema("a_b", idAndName), sim.Record("a_b", row(3, "y")))
	lake.Expect("a-b", row(1, "x"))
	lake.Expect("a_b", row(2, "y"), row(3, "y"))
}
