package writer_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/singerlake/singerlake/iceberg"
	sim "github.com/singerlake/singerlake/internal/testkit/simulation"
	"github.com/singerlake/singerlake/reader"
	"github.com/singerlake/singerlake/schema"
	"github.com/singerlake/singerlake/writer"
)

// texts declares string properties.
func texts(names ...string) string {
	var properties []string
	for _, name := range names {
		properties = append(properties, fmt.Sprintf(`"%s":{"type":["null","string"]}`, name))
	}
	return strings.Join(properties, ",")
}

func expectNames(t *testing.T, lake *sim.Lake, want string) {
	t.Helper()
	var names []string
	for _, f := range lake.Table("s").Schema().Fields() {
		if !strings.HasPrefix(f.Name, "_sdc_") {
			names = append(names, f.Name)
		}
	}
	if got := strings.Join(names, " "); got != want {
		t.Errorf("got the columns %s, want %s", got, want)
	}
}

// editColumns changes the table's top-level columns, as another engine would.
func editColumns(lake *sim.Lake, edit func(*ice.NestedField)) {
	old := lake.Table("s").Schema()
	fields := old.Fields()
	for i := range fields {
		edit(&fields[i])
	}
	next := ice.NewSchemaWithIdentifiers(old.ID+100, old.IdentifierFieldIDs, fields...)
	lake.Update("s", table.NewAddSchemaUpdate(next), table.NewSetCurrentSchemaUpdate(-1))
}

func renameColumn(lake *sim.Lake, from, to string) {
	editColumns(lake, func(f *ice.NestedField) {
		if f.Name == from {
			f.Name = to
		}
	})
}

func forS(entry writer.Stream) writer.Config {
	entry.Name = "s"
	return writer.Config{PIIHashKey: "a key for the tests", Streams: []writer.Stream{entry}}
}

func TestNamesThatLookAlikeGetColumnsOfTheirOwn(t *testing.T) {
	lake := sim.Local(t)
	lake.Load(defaults, sim.Schema("s", texts("नाम", "नीम", "sıra", "SIRA", "e\u0301", "\u00e9")))
	expectNames(t, lake, "नाम नीम sıra sira_2 \u00e9_2 \u00e9")
}

func TestNamesWithoutTheirMarksAreStillFound(t *testing.T) {
	lake := sim.Local(t)
	head, config := sim.Schema("नाम", texts("नाम", "पता")), writer.Config{}
	lake.Load(writer.Config{Streams: []writer.Stream{{Name: "*", Table: "न_म"}}}, head)
	for _, name := range []string{"", "नाम"} {
		config.Streams = []writer.Stream{
			{
				Name:        "नाम",
				Table:       name,
				PartitionBy: []string{"पत_"},
				Columns:     []writer.Column{{Name: "न_म", PII: "drop"}},
			},
		}
		result := lake.Load(config, head, sim.Record("नाम", `{"नाम":"a","पता":"b"}`), sim.Schema("नीम", texts("v")))
		if got := result.Streams[0].Table + " " + result.Streams[1].Table; got != "न_म नीम" {
			t.Errorf("got the tables %s", got)
		}
	}
	lake.Expect("नाम", `{"पता":"b"}`, `{"पता":"b"}`)
}

func TestARenamedPropertyKeepsItsColumns(t *testing.T) {
	lake := sim.Local(t)
	lake.Load(defaults, sim.Schema("s", `"N":{"type":"integer"}`), sim.Record("s", `{"N":1}`),
		sim.Schema("s", texts("N")), sim.Record("s", `{"N":"a"}`))
	lake.Load(defaults, sim.Schema("s", texts("n")), sim.Record("s", `{"n":"b"}`))
	expectNames(t, lake, "n n__string")

	renameColumn(lake, "n", "count")
	lake.Load(defaults, sim.Schema("s", `"Count":{"type":"integer"}`), sim.Record("s", `{"Count":2}`))
	lake.Load(defaults, sim.Schema("s", `"N":{"type":"integer"}`), sim.Record("s", `{"N":3}`))
	expectNames(t, lake, "count n__string")

	r, err := reader.New(lake.Catalog, reader.Config{})
	sim.Check(t, err)
	if got := strings.Join(replayed(t, r), " "); got != `{"Count":2} {"N":"a"} {"N":1} {"N":3} {"n":"b"}` {
		t.Errorf("replayed %s", got)
	}
	r, err = reader.New(
		lake.Catalog,
		reader.Config{Streams: []reader.Selection{{Stream: "s", Deselected: [][]string{{"N"}}}}},
	)
	sim.Check(t, err)
	if got := strings.Join(replayed(t, r), ""); got != "{}{}{}{}{}" {
		t.Errorf("without the property, replayed %s", got)
	}
}

func replayed(t *testing.T, r *reader.Reader) (rows []string) {
	for m, err := range r.Messages(t.Context(), nil) {
		if sim.Check(t, err); m.Type == "RECORD" {
			rows = append(rows, sim.Canonical(t, m.Record))
		}
	}
	slices.Sort(rows)
	return rows
}

// Whatever the order of the SCHEMAs, each key's last record is replayed as it came.
func TestATapMayAlternateBetweenSpellings(t *testing.T) {
	versions := [][]string{{"Id", "Region"}, {"id", "region"}, {"ID", "REGION"}, {"id", "Region", "region"}}
	for seed := range uint64(24) {
		random, lake := rand.New(rand.NewPCG(seed, 0)), sim.Local(t)
		config := []writer.Config{defaults, eager, forS(writer.Stream{OnNewProperty: writer.AddNew})}[seed%3]
		want := map[string]string{}
		for run := range 2 {
			var lines []string
			for step := range 8 {
				names, id := versions[random.IntN(len(versions))], fmt.Sprint(random.IntN(6))
				values := map[string]string{names[0]: id}
				for _, name := range names[1:] {
					values[name] = fmt.Sprint(name, run, step)
				}
				if seed%3 == 2 {
					values[fmt.Sprint("extra", run, step)] = "x"
				}
				text, _ := json.Marshal(values)
				want[id] = string(text)
				lines = append(
					lines,
					sim.Schema("s", texts(names...), names[0]),
					sim.Record("s", want[id]),
					sim.State(step),
				)
			}
			_, _, err := lake.Try(config, sim.Input(lines...))
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		r, err := reader.New(lake.Catalog, reader.Config{})
		sim.Check(t, err)
		got := replayed(t, r)
		if live := lake.Rows("s"); len(live) != len(want) {
			t.Fatalf("seed %d: the live rows are %s, want %s", seed, live, want)
		}
		for _, row := range want {
			if !slices.Contains(got, row) {
				t.Fatalf("seed %d: got %s, want %s", seed, got, want)
			}
		}
	}
}

func TestARenameChangesNoStoredValue(t *testing.T) {
	before := []string{
		sim.Schema("s", texts("Id", "Region", "v"), "Id"),
		sim.Record("s", `{"Id":"1","Region":"EU","v":"a"}`),
	}
	after := sim.Schema("s", texts("id", "region", "v"), "id")

	lake, config := sim.Local(t), writer.Config{OnMissingProperty: writer.KeepMissing}
	lake.Load(config, before...)
	lake.Load(config, after, sim.Record("s", `{"id":"1","v":"b"}`))
	lake.Expect("s", `{"id":"1","region":"EU","v":"b"}`)

	lake, config = sim.Local(t), writer.Config{LoadMethod: writer.History}
	lake.Load(config, before...)
	if r := lake.Load(config, after, sim.Record("s", `{"id":"1","region":"EU","v":"a"}`)); r.Streams[0].Unchanged != 1 {
		t.Errorf("a history took the same row as a new version: %+v", r.Streams[0])
	}
}

func TestAHashedColumnTakesNoClearValuesByARename(t *testing.T) {
	lake := sim.Local(t)
	lake.Load(forS(writer.Stream{Columns: []writer.Column{{Name: "email", PII: "hash"}}}),
		sim.Schema("s", texts("email")), sim.Record("s", `{"email":"a@example.com"}`))
	renameColumn(lake, "email", "contact")
	renamed := []string{sim.Schema("s", texts("contact")), sim.Record("s", `{"contact":"b@example.com"}`)}
	_, _, err := lake.Try(defaults, sim.Input(renamed...))
	expectError(t, err, "holds hashes")

	lake.Load(forS(writer.Stream{Columns: []writer.Column{{Name: "contact", PII: "none"}}}), renamed...)
	expectNames(t, lake, "contact contact_2")
}

func TestAKeyStartsNoHashingByARename(t *testing.T) {
	lake := sim.Local(t)
	lake.Load(defaults, sim.Schema("s", texts("Id"), "Id"), sim.Record("s", `{"Id":"1"}`))
	config := forS(writer.Stream{Columns: []writer.Column{{Name: "id", PII: "hash"}}})
	_, _, err := lake.Try(config, sim.Input(sim.Schema("s", texts("id"), "id")))
	expectError(t, err, "pii: hash would newly apply")
}

func TestACommentStaysUntilTheTapChangesItsOwn(t *testing.T) {
	described := func(text, more string) string {
		return fmt.Sprintf(`{"type":"SCHEMA","stream":"s","schema":{"description":%[1]q,"properties":{%[2]s
			"o":{"description":%[1]q,"type":"array","items":{"properties":{"a":{"type":"string","description":%[1]q}}}}}}}`,
			text, more)
	}
	for _, firstRelease := range []bool{false, true} {
		lake := sim.Local(t)
		load := func(text, more, want string) {
			t.Helper()
			lake.Load(defaults, strings.ReplaceAll(described(text, more), "\n", ""), sim.Record("s", `{}`))
			now := lake.Table("s")
			outer, _ := now.Schema().FindFieldByName("o")
			inner, _ := now.Schema().FindFieldByName("o.element.a")
			if got := []string{
				now.Property(iceberg.PropComment),
				outer.Doc,
				inner.Doc,
			}; !slices.Equal(
				got,
				[]string{want, want, want},
			) {
				t.Errorf("first release %v: got %q, want %q", firstRelease, got, want)
			}
		}
		load("tap", "", "tap")
		editColumns(lake, func(f *ice.NestedField) {
			if list, ok := f.Type.(*ice.ListType); ok {
				f.Doc, list.Element.(*ice.StructType).FieldList[0].Doc = "mine", "mine"
			}
		})
		lake.Update("s", table.NewSetPropertiesUpdate(ice.Properties{iceberg.PropComment: "mine"}))
		if firstRelease {
			forgetDescriptions(t, lake)
		}
		load("tap", texts("b")+",", "mine")
		load("", "", "mine")
		load("tap", "", "mine")
		load("changed", "", "changed")
	}
}

func forgetDescriptions(t *testing.T, lake *sim.Lake) {
	sim.Check(t, lake.Table("s").Commit(t.Context(), iceberg.Load, func(tx *iceberg.Tx) error {
		layout, names := tx.Layout(), schema.Names{}
		for id, name := range layout.Names {
			name.Described = ""
			names[id] = name
		}
		layout.Names = names
		tx.SetLayout(layout)
		tx.Set("singer.described", "")
		return nil
	}))
}

func TestALoadHoldsTheLockOfEachNamespace(t *testing.T) {
	lake := sim.Local(t)
	first := start(t, lake, forS(writer.Stream{Namespace: "sales"}))
	first.send(plain, record(1, "a"))
	_, _, err := lake.Try(writer.Config{Namespace: "sales", LockTimeout: 1}, sim.Input(plain))
	expectError(t, err, "another run of this tap has the lock")
	sim.Check(t, first.end())
	lake.Load(writer.Config{Namespace: "sales", LockTimeout: 1}, plain)
}

func TestAPropertyMayBeRenamedAsItWidens(t *testing.T) {
	lake, config := sim.Local(t), writer.Config{OnTypeChange: writer.Widen}
	narrow := sim.Schema("s", `"Id":{"type":"integer"},"N":{"type":"integer"}`, "Id")
	lake.Load(config, narrow, sim.Record("s", `{"Id":1,"N":1}`), sim.Record("s", `{"Id":2,"N":2}`))
	lake.Load(config, sim.Schema("s", `"id":{"type":"integer"},"n":{"type":"number"}`, "id"),
		sim.Record("s", `{"id":2,"n":2.5}`), narrow, sim.Record("s", `{"Id":3,"N":3}`))
	expectNames(t, lake, "id n")
	r, err := reader.New(lake.Catalog, reader.Config{})
	sim.Check(t, err)
	got := strings.Join(replayed(t, r), " ")
	if got != `{"Id":1,"N":1} {"Id":2,"N":2} {"Id":3,"N":3} {"id":2,"n":2.5}` {
		t.Errorf("replayed %s", got)
	}
}
