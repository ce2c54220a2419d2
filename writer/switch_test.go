package writer_test

import (
	"slices"
	"testing"

	"github.com/singerlake/singerlake/internal/ops/upkeep"
	sim "github.com/singerlake/singerlake/internal/testkit/simulation"
	"github.com/singerlake/singerlake/writer"
)

func TestActivationClosesTheOpenVersionsThatItMissed(t *testing.T) {
	forEachUpsertMode(t, func(t *testing.T, lake *sim.Lake, config writer.Config) {
		config.LoadMethod, config.HardDelete = writer.History, true
		lake.Load(config, keyed, stamped(1, inVersion(1, 1, "a")), stamped(2, inVersion(1, 1, "b")),
			stamped(9, inVersion(1, 2, "a")), stamped(1, inVersion(1, 3, "a")))
		before := ownRows(t, lake)
		lake.Load(config, keyed, stamped(5, inVersion(2, 3, "a")), sim.Activate("s", 2))
		expectSpans(t, lake,
			ownRow{id: 1, from: january(1), to: january(2)},
			ownRow{id: 1, from: january(2), to: january(5), deletedAt: january(5)},
			ownRow{id: 2, from: january(9), to: january(9), deletedAt: january(9)},
			ownRow{id: 3, from: january(1)},
		)
		if after := ownRows(t, lake); after[0] != before[0] || after[1].sequence <= before[3].sequence {
			t.Errorf("%v became %v", before, after)
		}
	})
}

func TestFullRefreshOfAHistoryKeepsUnchangedVersionsOpen(t *testing.T) {
	forEachUpsertMode(t, func(t *testing.T, lake *sim.Lake, config writer.Config) {
		config.LoadMethod, config.FullRefresh = writer.History, true
		lake.Load(config, keyed, stamped(1, record(1, "a")), stamped(1, record(2, "a")), sim.State(1))
		lake.Load(config, keyed, stamped(4, record(2, "a")))
		// Confirm learns from the table that it is a history, and when the run extracted.
		confirm(t, lake, writer.Config{HardDelete: true})
		expectSpans(
			t,
			lake,
			ownRow{id: 1, from: january(1), to: january(4), deletedAt: january(4)},
			ownRow{id: 2, from: january(1)},
		)
	})
}

func TestUpsertedTableSwitchesToHistory(t *testing.T) {
	forEachUpsertMode(t, func(t *testing.T, lake *sim.Lake, config writer.Config) {
		declared := sim.Schema("s", idAndName+`,"at":{"type":"string","format":"date-time"}`, "id")
		config.Streams = []writer.Stream{{Name: "s", Columns: []writer.Column{{Name: "name", PII: "tag"}}}}
		lake.Load(config, keyed, stamped(1, record(1, "a")))
		lake.Load(config, declared,
			stamped(8, sim.Record("s", `{"id":2,"at":"2024-01-02T00:00:00Z"}`)),
			stamped(3, sim.Record("s", `{"id":3,"_sdc_deleted_at":"2024-01-04T00:00:00Z"}`)),
			stamped(6, sim.Record("s", `{"id":4,"_sdc_deleted_at":"2024-01-05T00:00:00Z"}`)),
		)
		before := ownRows(t, lake)
		config.LoadMethod, config.SequenceBy = writer.History, "at"
		lake.Load(config, declared)
		expectSpans(t, lake,
			ownRow{id: 1, from: january(1)},
			ownRow{id: 2, from: january(2)},
			ownRow{id: 3, from: january(3), to: january(4), deletedAt: january(4)},
			ownRow{id: 4, from: january(6), to: january(6), deletedAt: january(5)},
		)
		after := ownRows(t, lake)
		if !slices.EqualFunc(before, after, func(a, b ownRow) bool { return a.sequence == b.sequence }) {
			t.Errorf("the sequences of %v became those of %v", before, after)
		}
		snapshot := lake.Table("s").Current().SnapshotID
		if lake.Load(config, declared); lake.Table("s").Current().SnapshotID != snapshot {
			t.Error("the next run rewrote rows again")
		}
		lake.ExpectTidy("s")
	})
}

func TestSwitchToHistoryReplaysNoRowAgain(t *testing.T) {
	lake := sim.Local(t)
	lake.Load(defaults, keyed, inVersion(1, 1, "a"), inVersion(2, 2, "a"))
	replay := &follower{lake: lake}
	replay.expect(t, row(1, "a"), row(2, "a"))
	lake.Load(writer.Config{LoadMethod: writer.History}, keyed, inVersion(2, 3, "a"), sim.Activate("s", 2))
	replay.expect(t, row(1, "a"), marked(1, "a"), row(3, "a")) // a closed version replays as its record and a delete
}

func TestClosedVersionsKeepOtherMethodsOut(t *testing.T) {
	lake, history := sim.Local(t), writer.Config{LoadMethod: writer.History}
	lake.Load(history, keyed, stamped(1, record(1, "a")))
	open := lake.Table("s").Current().SnapshotID
	lake.Load(history, keyed, stamped(2, record(1, "b")))
	for _, method := range []writer.LoadMethod{writer.Upsert, writer.AppendOnly} {
		_, _, err := lake.Try(writer.Config{LoadMethod: method}, sim.Input(keyed, record(1, "c")))
		expectError(t, err, "line 1", "load_method: history")
	}
	expectSpans(t, lake, ownRow{id: 1, from: january(1), to: january(2)}, ownRow{id: 1, from: january(2)})
	lake.ExpectTidy("s")

	_, err := upkeep.Rollback(t.Context(), lake.Table("s"), open, false)
	sim.Check(t, err)
	lake.Load(writer.Config{FullRefresh: true}, keyed, sim.State(1))
	lake.Load(history, keyed)
	rows := ownRows(t, lake)
	if len(rows) != 1 || rows[0].from != january(1) || rows[0].to != rows[0].deletedAt || rows[0].to == 0 {
		t.Errorf("a row that was marked between two histories is %+v", rows)
	}
	lake.Load(writer.Config{LoadMethod: writer.Overwrite}, keyed, record(1, "d"), sim.State(2))
	lake.Load(defaults, keyed, record(1, "e"))
	if rows := ownRows(t, lake); len(rows) != 1 || rows[0].to != 0 {
		t.Errorf("after an overwrite, the table has %+v", rows)
	}
}

func TestHistoryRefusesRowsThatWereStoredWithoutAKey(t *testing.T) {
	lake, history := sim.Local(t), writer.Config{LoadMethod: writer.History}
	lake.Load(history, plain, record(1, "a"))
	lake.Load(history, plain, record(1, "b"))
	_, _, err := lake.Try(history, sim.Input(keyed, record(2, "c")))
	expectError(t, err, "without a key", "another table")
	lake.Load(defaults, keyed, record(2, "c"))
	_, _, err = lake.Try(history, sim.Input(keyed, record(3, "d")))
	expectError(t, err, "without a key")
	lake.Expect("s", row(1, "a"), row(1, "b"), row(2, "c"))
}

func TestHistoryNeedsItsKeyBeforeTheFirstRecord(t *testing.T) {
	lake, history := sim.Local(t), writer.Config{LoadMethod: writer.History}
	late := []string{plain, stamped(1, record(1, "a")), stamped(2, record(1, "b")), keyed}
	_, _, err := lake.Try(history, sim.Input(late...))
	expectError(t, err, "line 4", "key_properties")
	history.Streams = []writer.Stream{{Name: "s", KeyProperties: []string{"id"}}}
	lake.Load(history, late...)
	expectSpans(t, lake, ownRow{id: 1, from: january(1), to: january(2)}, ownRow{id: 1, from: january(2)})
}
