package writer_test

import (
	"slices"
	"testing"
	"time"

	"github.com/singerlake/singerlake/iceberg"
	sim "github.com/singerlake/singerlake/internal/testkit/simulation"
	"github.com/singerlake/singerlake/writer"
)

// confirm applies what is pending, and returns how many rows that retired. A dry run must foresee the number.
func confirm(t *testing.T, lake *sim.Lake, config writer.Config) int64 {
	t.Helper()
	var retired [2]int64
	for i, dryRun := range []bool{true, false} {
		done, err := writer.Confirm(t.Context(), lake.Catalog, config, writer.ConfirmOptions{DryRun: dryRun})
		sim.Check(t, err)
		for _, d := range done {
			sim.Check(t, d.Err)
			retired[i] += d.Retired
		}
	}
	if retired[0] != retired[1] {
		t.Errorf("the dry run counted %d rows, and %d were retired", retired[0], retired[1])
	}
	return retired[1]
}

func expectRefusal(t *testing.T, lake *sim.Lake, why string) {
	t.Helper()
	before := lake.Table("s").Head().Location
	done, err := writer.Confirm(t.Context(), lake.Catalog, writer.Config{HardDelete: true}, writer.ConfirmOptions{})
	if sim.Check(t, err); len(done) != 1 || lake.Table("s").Head().Location != before {
		t.Fatalf("got %+v", done)
	}
	expectError(t, done[0].Err, why, "Run the tap again")
}

// pendings are the two ways to begin a run that sends everything.
var pendings = map[string]struct {
	config writer.Config
	begin  []string
}{
	"activation": {begin: []string{keyed, sim.Activate("s", 2)}},
	"refresh":    {writer.Config{FullRefresh: true}, []string{keyed}},
}

func withTwoRows(t *testing.T) *sim.Lake {
	lake := sim.Local(t)
	lake.Load(defaults, keyed, inVersion(1, 1, "a"), inVersion(1, 2, "a"), sim.State(1))
	return lake
}

func TestConfirmAppliesWhatASilentEndingLeft(t *testing.T) {
	for name, p := range pendings {
		for how, c := range map[string]struct {
			config writer.Config
			want   []string
		}{
			"marking":       {defaults, []string{marked(1, "a"), row(2, "b")}},
			"deleting":      {writer.Config{Streams: []writer.Stream{{Name: "s", HardDelete: new(true)}}}, []string{row(2, "b")}},
			"copy-on-write": {writer.Config{HardDelete: true, CopyOnWrite: true}, []string{row(2, "b")}},
		} {
			t.Run(name+" "+how, func(t *testing.T) {
				lake := withTwoRows(t)
				log := warningsOf(lake, p.config, slices.Concat(p.begin, []string{sim.State(2), record(2, "b")})...)
				expectLog(t, log, "left pending", "singerlake confirm", "exited 0")
				replay := &follower{lake: lake}
				replay.expect(t, row(1, "a"), row(2, "a"), row(2, "b"))
				compactAll(t, lake)

				if confirm(t, lake, writer.Config{TapName: "other"}) != 0 || confirm(t, lake, c.config) != 1 {
					t.Error("want one row retired, and only for the table's own tap")
				}
				lake.Expect("s", c.want...)
				if c.config.CopyOnWrite && len(lake.Files("s").Deletes) > 0 {
					t.Error("the table has delete files")
				}
				if c.config.HardDelete || c.config.Streams != nil {
					replay.expect(t, `{"id":1,"name":"a","deleted":true}`)
				} else {
					replay.expect(t, marked(1, "a"))
				}
				done, err := writer.Confirm(t.Context(), lake.Catalog, c.config, writer.ConfirmOptions{})
				if len(done) > 0 || err != nil {
					t.Errorf("a second call found %+v, %v", done, err)
				}
				if log := warningsOf(lake, defaults, keyed, record(3, "c"), sim.State(3)); log != "" {
					t.Errorf("the next run logged %q", log)
				}
				ownRows(t, lake)
				lake.ExpectTidy("s")
			})
		}
	}
}

func TestConfirmRefusesAnUnfinishedLoad(t *testing.T) {
	for name, p := range pendings {
		sent := slices.Concat(p.begin, []string{record(2, "b")})
		breakOff := func(t *testing.T, lake *sim.Lake, end func(*running)) {
			config := p.config
			config.CheckpointInterval = time.Millisecond
			load := start(t, lake, config)
			load.send(slices.Concat(sent, []string{sim.State(2)})...)
			<-load.states
			end(load)
			<-load.done
		}
		for how, c := range map[string]struct {
			load func(*testing.T, *sim.Lake)
			why  string
		}{
			"currently_syncing": {func(_ *testing.T, lake *sim.Lake) {
				lake.Load(p.config, slices.Concat(p.begin, []string{syncing(`"s"`), record(2, "b")})...)
			}, "currently_syncing"},
			"a signal": {func(t *testing.T, lake *sim.Lake) { breakOff(t, lake, func(r *running) { r.stop() }) }, "signal"},
			"an error": {func(t *testing.T, lake *sim.Lake) { breakOff(t, lake, func(r *running) { r.send("{") }) }, "error"},
			"a later load of an older release": {func(t *testing.T, lake *sim.Lake) {
				lake.Load(p.config, sent...)
				sim.Check(t, lake.Table("s").Commit(t.Context(), iceberg.Load, func(tx *iceberg.Tx) error {
					tx.Set("singer.state.sent", "true")
					return nil
				}))
			}, "older release"},
		} {
			t.Run(name+" "+how, func(t *testing.T) {
				lake := withTwoRows(t)
				c.load(t, lake)
				expectRefusal(t, lake, c.why)

				lake.Load(p.config, keyed, record(3, "b"))
				confirm(t, lake, writer.Config{HardDelete: true})
				lake.Expect("s", row(2, "b"), row(3, "b"))
			})
		}
	}
}

func TestConfirmTakesTheLock(t *testing.T) {
	lake := withTwoRows(t)
	load := start(t, lake, defaults)
	load.send(keyed)
	_, err := writer.Confirm(
		t.Context(),
		lake.Catalog,
		writer.Config{LockTimeout: time.Nanosecond},
		writer.ConfirmOptions{},
	)
	expectError(t, err, "lock")
}
