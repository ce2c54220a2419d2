package reader_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/singerlake/singerlake/catalog"
	"github.com/singerlake/singerlake/internal/ops/upkeep"
	"github.com/singerlake/singerlake/internal/testkit/awsfake"
	"github.com/singerlake/singerlake/reader"
	"github.com/singerlake/singerlake/writer"
)

func TestResume(t *testing.T) {
	const keyed, keyless = `"id"`, ""
	remove := func(l lake, config writer.Config) {
		config.HardDelete = true
		l.load(config, schemaLine(keyed, idOnly), recordLine(`{"id":1,"_sdc_deleted_at":"2024-01-01T00:00:00Z"}`))
	}
	resent := func(list ...int) []string { return append(ids(list...), "activate") }
	for _, c := range []struct {
		name, keys string
		change     func(l lake, first int64)
		want       []string
		warning    string
	}{
		{"nothing new", keyed, func(lake, int64) {}, nil, ""},
		{"compaction", keyed, func(l lake, _ int64) { l.compact() }, nil, ""},
		{"update", keyed, func(l lake, _ int64) { l.add(keyed, 2) }, ids(2), ""},
		{"update by copy", keyed, func(l lake, _ int64) {
			l.load(writer.Config{CopyOnWrite: true}, schemaLine(keyed, idOnly), recordLine(`{"id":2}`))
		}, ids(2), ""},
		{"delete", keyed, func(l lake, _ int64) { remove(l, writer.Config{}) }, []string{`{"deleted":true,"id":1}`}, ""},
		{"delete by copy", keyed, func(l lake, _ int64) { remove(l, writer.Config{CopyOnWrite: true}) }, []string{`{"deleted":true,"id":1}`}, ""},
		{"delete before another version's rows", keyed, func(l lake, _ int64) {
			l.load(writer.Config{HardDelete: true}, schemaLine(keyed, idOnly), recordLine(`{"id":1,"_sdc_deleted_at":1}`),
				schemaLine(keyed, idOnly+`,"v":{"type":"string"}`), recordLine(`{"id":4}`))
		}, []string{`{"deleted":true,"id":1}`, `{"id":4}`}, ""},
		{"delete after another version's rows", keyed, func(l lake, _ int64) {
			l.load(writer.Config{HardDelete: true}, schemaLine(keyed, idOnly), recordLine(`{"id":4}`),
				schemaLine(keyed, idOnly+`,"v":{"type":"string"}`), recordLine(`{"id":1,"_sdc_deleted_at":1}`))
		}, []string{`{"deleted":true,"id":1}`, `{"id":4}`}, ""},
		{"expired after appends", keyless, func(l lake, _ int64) { l.add(keyless, 4); l.add(keyless, 5); l.compact(); l.expire() }, ids(4, 5), ""},
		{"expired after a delete", keyed, func(l lake, _ int64) { remove(l, writer.Config{}); l.compact(); l.add(keyed, 4); l.expire() }, resent(2, 3, 4), "expired"},
		{"overwritten", keyless, func(l lake, _ int64) {
			l.load(writer.Config{LoadMethod: writer.Overwrite}, schemaLine(keyless, idOnly), recordLine(`{"id":9}`))
		}, resent(9), "overwritten"},
		{"rolled back", keyless, func(l lake, first int64) { must(upkeep.Rollback(l.t.Context(), l.table(), first, false)) }, resent(1, 2), "rolled back"},
		{"rolled back, loaded and expired", keyless, func(l lake, first int64) {
			must(upkeep.Rollback(l.t.Context(), l.table(), first, false))
			l.add(keyless, 4)
			l.expire()
		}, resent(1, 2, 4), "expired"},
		{"made again", keyless, func(l lake, _ int64) { check(l.t, l.Unregister(l.t.Context(), tableID)); l.add(keyless, 7) }, resent(7), "dropped and made again"},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := newLake(t)
			l.add(c.keys, 1, 2)
			first := l.table().Current().SnapshotID
			l.add(c.keys, 3)
			before := l.replay(reader.Config{}, nil)
			equal(t, "at first", before.events, ids(1, 2, 3)...)
			c.change(l, first)
			after := l.replay(reader.Config{}, before.state)
			equal(t, "after the change", after.events, c.want...)
			if !strings.Contains(after.warnings, c.warning) || c.warning == "" && after.warnings != "" {
				t.Errorf("warnings: %q, want %q", after.warnings, c.warning)
			}
			equal(t, "once more", l.replay(reader.Config{}, after.state).events)
		})
	}
}

func TestFullTable(t *testing.T) {
	l := newLake(t)
	l.add(`"id"`, 1, 2)
	first := l.table().Current()
	time.Sleep(2 * time.Millisecond) // as_of tells snapshots apart by the millisecond
	l.load(writer.Config{}, schemaLine(`"id"`, idOnly+`,"v":{"type":"string"}`), recordLine(`{"id":1,"v":"new"}`))
	for name, c := range map[string]struct {
		config reader.Config
		want   []string
	}{
		"now":              {fullTable, []string{`{"id":2}`, `{"id":1,"v":"new"}`}},
		"at a snapshot":    {reader.Config{Snapshot: first.SnapshotID}, ids(1, 2)},
		"at a time":        {reader.Config{AsOf: first.Time()}, ids(1, 2)},
		"before the table": {reader.Config{AsOf: first.Time().Add(-time.Hour)}, nil},
	} {
		var state []byte
		for range 2 {
			got := l.replay(c.config, state)
			equal(t, name, got.events, append(c.want, "activate")...)
			if state = got.state; len(got.schemas) != 1 {
				t.Errorf("%s: %d SCHEMA messages", name, len(got.schemas))
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	l := newLake(t)
	l.add(`"id"`, 1)
	state := string(l.replay(reader.Config{}, nil).state)
	for _, c := range []struct {
		config      reader.Config
		state, want string
	}{
		{reader.Config{Namespace: "other"}, "", `none named "other"`},
		{reader.Config{Streams: []reader.Selection{{Stream: "gone"}}}, "", `"gone" is selected`},
		{reader.Config{Snapshot: 5}, "", "no snapshot 5"},
		{reader.Config{Shard: 1, Shards: 2}, "", "without shard"},
		{reader.Config{Shard: 1, Shards: 2}, state, "its own state"},
		{reader.Config{}, "[]", "not one JSON object"},
		{reader.Config{}, `{"bookmarks":{"s":7}}`, "not one that this tap wrote"},
		{reader.Config{}, strings.Replace(state, `"version"`, `"files":-1,"version"`, 1), "not one that this tap wrote"},
		{reader.Config{}, strings.Replace(state, `"version"`, `"mode":"new","version"`, 1), "not one that this tap wrote"},
	} {
		if _, err := l.try(c.config, []byte(c.state)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestSelection(t *testing.T) {
	l := newLake(t)
	const pair = `{"type":"object","properties":{"A":{"type":"integer"},"b":{"type":"integer"}}}`
	l.load(
		writer.Config{},
		schemaLine(`"id"`, idOnly+`,"Secret":{"type":"integer"},"o":`+pair+`,"l":{"type":"array","items":`+pair+`}`),
		recordLine(`{"id":1,"Secret":1,"o":{"A":1,"b":2},"l":[{"A":1,"b":2}]}`),
		recordLine(`{"id":2,"Secret":"rescued","undeclared":1,"o":{"A":1,"b":"odd"},"l":[{"A":"odd","b":3}]}`),
	)
	for _, full := range []bool{false, true} {
		got := l.replay(
			reader.Config{
				Streams: []reader.Selection{
					{Stream: "s", FullTable: full, Deselected: [][]string{{"id"}, {"Secret"}, {"o", "A"}, {"l", "A"}}},
				},
			},
			nil,
		)
		equal(
			t,
			"records",
			got.events[:2],
			`{"id":1,"l":[{"b":2}],"o":{"b":2}}`,
			`{"id":2,"l":[{"b":3}],"o":{"b":"odd"}}`,
		)
		if strings.Contains(got.schemas[0], "Secret") || strings.Contains(got.schemas[0], `"A"`) {
			t.Errorf("the SCHEMA declares a deselected property: %s", got.schemas[0])
		}
	}
}

func TestReadsOnlySelectedColumnsAndListsNothing(t *testing.T) {
	aws := awsfake.Start(t)
	aws.SetEnv(t)
	l := openLake(t, catalog.Config{Type: catalog.Glue, Warehouse: "s3://bucket/lake"})
	l.load(writer.Config{}, schemaLine("", `"first":{"type":"string"},`+idOnly), recordLine(`{"first":"x","id":1}`))
	path := aws.Keys("bucket/lake/raw/s/data/")[0]
	data, _ := aws.Object(path)
	copy(data[len("PAR1"):], "\xff\xff\xff\xff\xff\xff\xff\xff") // the first column's first page header
	aws.PutObject(path, data)
	aws.ResetCalls()

	equal(
		t,
		"records",
		l.replay(
			reader.Config{Streams: []reader.Selection{{Stream: "s", Deselected: [][]string{{"first"}}}}},
			nil,
		).events,
		ids(1)...)
	if _, err := l.try(reader.Config{}, nil); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("the damaged column gave %v", err)
	}
	for _, call := range aws.Calls() {
		if call.Service == awsfake.S3 && call.Operation != "GetObject" {
			t.Errorf("the replay called %s", call.Operation)
		}
	}
}

func TestShardsKeepTheirRowsAcrossCompaction(t *testing.T) {
	l := newLake(t)
	l.add("", 0, 1, 2, 3, 4, 5, 6, 7)
	var got []string
	states := make([][]byte, 3)
	for round := range 2 {
		for i := range states {
			part := l.replay(reader.Config{Shard: i + 1, Shards: 3}, states[i])
			if got, states[i] = append(got, part.events...), part.state; round == 0 && len(part.events) == 0 {
				t.Errorf("shard %d has no rows", i+1)
			}
			if round == 0 && i == 0 {
				l.add("", 8)
				l.add("", 9)
				l.compact()
				l.expire()
			}
		}
	}
	equal(t, "all shards", slices.Sorted(slices.Values(got)), ids(0, 1, 2, 3, 4, 5, 6, 7, 8, 9)...)
}

func TestPlanMatchesMessages(t *testing.T) {
	l := newLake(t)
	l.add(`"id"`, 1, 2)
	l.load(
		writer.Config{HardDelete: true},
		schemaLine(`"id"`, idOnly),
		recordLine(`{"id":3}`),
		recordLine(`{"id":1,"_sdc_deleted_at":"2024-01-01T00:00:00Z"}`),
	)
	l.load(writer.Config{LoadMethod: writer.Overwrite}, schemaLine(`"id"`, idOnly), recordLine(`{"id":4}`))
	want := []string{`{"id":1}`, `{"id":2}`, `{"deleted":true,"id":1}`, `{"id":3}`, `{"id":4}`, "activate"}
	var got []string
	for _, step := range must(must(reader.New(l.Catalog, reader.Config{})).Plan(t.Context(), nil)) {
		for _, file := range step.Files {
			for m, err := range file.Messages(t.Context()) {
				if check(t, err); m.Type == "RECORD" {
					got = append(got, canonical(m.Record))
				}
			}
		}
		if step.Activate != nil {
			got = append(got, "activate")
		}
		if rest := l.replay(reader.Config{}, step.State).events; len(rest) < len(want)-len(got) {
			t.Errorf("the state after %v skips rows: only %v follow", got, rest)
		}
	}
	equal(t, "the plan", got, want...)
	equal(t, "the messages", l.replay(reader.Config{}, nil).events, want...)
}

func TestLeavingTheLoopEarly(t *testing.T) {
	l := newLake(t)
	for id := range 4 {
		l.add("", id)
	}
	for stop := range 9 {
		var sent []string
		var state json.RawMessage
		settled, count := 0, 0
		for m, err := range must(reader.New(l.Catalog, reader.Config{})).Messages(t.Context(), nil) {
			if check(t, err); m.Type == "RECORD" {
				sent = append(sent, string(m.Record))
			} else if m.Type == "STATE" {
				state, settled = m.State, len(sent)
			}
			if count++; count > stop {
				break
			}
		}
		equal(
			t,
			fmt.Sprint("stopped after message ", stop),
			append(sent[:settled], l.replay(reader.Config{}, state).events...),
			ids(0, 1, 2, 3)...)
	}
}

func TestWriteToAClosedPipe(t *testing.T) {
	l := newLake(t)
	l.add("", 1)
	in, out := io.Pipe()
	in.Close()
	for _, config := range []reader.Config{{}, {Arrow: true}, {Batch: &reader.Batch{Root: t.TempDir()}}} {
		_, err := must(reader.New(l.Catalog, config)).Write(t.Context(), out, nil)
		if !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%+v: got %v", config, err)
		}
	}
}

func TestStreamsHaveDistinctNames(t *testing.T) {
	l := newLake(t)
	for table, stream := range map[string]string{"x": "s", "y": "s", "z": "x", "dotted": "a.b"} {
		l.load(
			writer.Config{Streams: []writer.Stream{{Name: "*", Table: table}}},
			strings.Replace(schemaLine("", idOnly), `"s"`, `"`+stream+`"`, 1),
			strings.Replace(recordLine(`{"id":1}`), `"s"`, `"`+stream+`"`, 1),
		)
	}
	var got []string
	for _, s := range must(must(reader.New(l.Catalog, reader.Config{})).Streams(t.Context())) {
		got = append(got, s.ID+" "+s.Name)
	}
	equal(t, "ids and names", got, "a_b a.b", "x x", "y y", "z z")
}
