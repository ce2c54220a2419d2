package writer_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	sim "github.com/singerlake/singerlake/internal/testkit/simulation"
	"github.com/singerlake/singerlake/writer"
)

func TestKeyTakeUp(t *testing.T) {
	lake := sim.Local(t)
	lake.Load(defaults, plain, record(1, "a"), record(1, "b"), record(2, "a"))
	lake.Load(defaults, plain, record(1, "c"), keyed, record(1, "d"))
	lake.Expect("s", row(1, "d"), row(2, "a"))
}

func TestTheLastRecordWinsWhenASchemaComesBack(t *testing.T) {
	lake := sim.Local(t)
	lake.Load(defaults, keyed, record(2, "a"),
		sim.Schema("s", `"id":{"type":"integer"}`, "id"), sim.Record("s", `{"id":1}`), keyed, record(1, "last"))
	lake.Expect("s", row(1, "last"), row(2, "a"))
}

func TestOverwriteMayChangeTheKeyMidway(t *testing.T) {
	lake, both := sim.Local(t), `"id":{"type":"integer"},"other":{"type":"integer"}`
	lake.Load(defaults, sim.Schema("s", both, "id"), sim.Record("s", `{"id":9}`))
	lake.Load(writer.Config{LoadMethod: writer.Overwrite, HardDelete: true},
		sim.Schema("s", both, "id"), sim.Record("s", `{"id":1,"_sdc_deleted_at":"2024-01-01T00:00:00Z"}`),
		sim.Schema("s", both), sim.Record("s", `{"id":1,"other":5}`),
		sim.Schema("s", both, "other"), sim.Record("s", `{"id":2,"other":5}`), sim.Record("s", `{"id":2,"other":6}`))
	lake.Expect("s", `{"id":2,"other":5}`, `{"id":2,"other":6}`)
}

func TestDeleteFilesDoNotPileUp(t *testing.T) {
	lake := sim.Local(t)
	lake.Load(defaults, keyed, record(0, "a"), record(1, "a"), record(2, "a"), record(3, "a"))
	for id := range 3 {
		lake.Load(defaults, keyed, record(id, "b"))
	}
	if deletes := lake.Files("s").Deletes; len(deletes) != 1 || deletes[0].Rows != 3 {
		t.Errorf("%d delete files", len(deletes))
	}
	lake.Expect("s", row(0, "b"), row(1, "b"), row(2, "b"), row(3, "a"))
}

// Long random keys fill the budget for keys and the files with few rows.
func TestUpsertsUnderSmallLimits(t *testing.T) {
	random, latest := rand.New(rand.NewPCG(1, 1)), map[string]string{}
	keys, lines := make(
		[]string,
		6000,
	), []string{
		sim.Schema("s", `"key":{"type":"string"},"n":{"type":"integer"}`, "key"),
	}
	for i := range keys {
		for range 50 {
			keys[i] += fmt.Sprintf("%016x", random.Uint64())
		}
	}
	for n := range 16_000 {
		key := keys[random.IntN(len(keys))]
		latest[key] = fmt.Sprintf(`{"key":%q,"n":%d}`, key, n)
		if lines = append(lines, sim.Record("s", latest[key])); n%1000 == 999 {
			lines = append(lines, sim.State(n))
		}
	}
	var want []string
	for _, record := range latest {
		want = append(want, record)
	}
	for name, config := range map[string]writer.Config{"merge-on-read": {}, "copy-on-write": {CopyOnWrite: true}, "overwrite": {LoadMethod: writer.Overwrite}} {
		t.Run(name, func(t *testing.T) {
			lake := sim.Local(t)
			config.MemoryLimitMB, config.TargetFileSizeMB = 16, 1
			result, states, err := lake.Try(config, sim.Input(lines...))
			sim.Check(t, err)
			if len(states) > 1 == (name == "overwrite") || result.Streams[0].Files < 4 ||
				result.Streams[0].Replaced != int64(16_000-len(want)) {
				t.Errorf("printed %v; result %+v", states, result.Streams[0])
			}
			if config.CopyOnWrite && len(lake.Files("s").Deletes) > 0 {
				t.Error("there are delete files")
			}
			lake.Expect("s", want...)
			lake.ExpectTidy("s")
		})
	}
}

func TestManyPartitionsMakeOneFileEach(t *testing.T) {
	const partitions, rows = 100, 20_000
	lake, lines := sim.Local(t), []string{plain}
	for i := range rows {
		lines = append(lines, record(i%partitions, strings.Repeat("x", 500)))
	}
	lake.Load(
		writer.Config{MemoryLimitMB: 16, Streams: []writer.Stream{{Name: "s", PartitionBy: []string{"id"}}}},
		lines...)
	files, stored := len(lake.Files("s").Data), lake.Table("s").Current().Number("total-records")
	if files != partitions || stored != rows {
		t.Errorf("%d rows in %d files", stored, files)
	}
}

func TestLoadMethodAndPartitioningMayChangeBetweenRuns(t *testing.T) {
	lake := sim.Local(t)
	lake.Load(defaults, keyed, record(1, "a"), record(2, "a"))
	lake.Load(writer.Config{LoadMethod: writer.AppendOnly}, keyed, record(1, "b"), sim.Record("s", `{"name":"no key"}`))
	lake.Expect("s", row(1, "a"), row(2, "a"), row(1, "b"), `{"name":"no key"}`)
	lake.Load(
		writer.Config{Streams: []writer.Stream{{Name: "s", PartitionBy: []string{"name"}}}},
		keyed,
		record(1, "c"),
	)
	lake.Load(writer.Config{PartitionGranularity: "none"}, keyed, record(1, "d"), record(2, "d"))
	lake.Expect("s", row(1, "d"), row(2, "d"), `{"name":"no key"}`)
}

func TestKeysOfEveryTypeAreComparedExactly(t *testing.T) {
	long := strings.Repeat("é", 100)
	for name, c := range map[string]struct{ kind, key, same, other string }{
		"large integer": {`{"type":"integer"}`, "9007199254740993", `"9007199254740993"`, "9007199254740992"},
		"number":        {`{"type":"number"}`, "0", "-0.0", "1e-300"},
		"decimal":       {`{"type":"number","multipleOf":0.01}`, "-1.5", "-1.50", "1.5"},
		"boolean":       {`{"type":"boolean"}`, "true", `"true"`, "false"},
		"empty string":  {`{"type":"string"}`, `""`, `""`, `" "`},
		"long string":   {`{"type":"string"}`, `"` + long + `a"`, `"` + long + `\u0061"`, `"` + long + `A"`},
		"timestamp":     {`{"type":"string","format":"date-time"}`, `"1960-01-01T02:00:00+02:00"`, `"1960-01-01T00:00:00Z"`, `"1960-01-01T02:00:00Z"`},
	} {
		t.Run(name, func(t *testing.T) {
			lake, schema := sim.Local(t), sim.Schema("s", `"key":`+c.kind, "key")
			lake.Load(defaults, schema, sim.Record("s", `{"key":`+c.key+"}"))
			lake.Load(defaults, schema, sim.Record("s", `{"key":`+c.other+"}"))
			result := lake.Load(defaults, schema, sim.Record("s", `{"key":`+c.same+"}"))
			if rows := lake.Rows("s"); len(rows) != 2 || result.Streams[0].Replaced != 1 {
				t.Errorf("%d rows were replaced, leaving %v", result.Streams[0].Replaced, rows)
			}
		})
	}
}
