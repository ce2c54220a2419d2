package reader_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	ice "github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"github.com/singerlake/singerlake/catalog"
	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/ops/erase"
	"github.com/singerlake/singerlake/internal/ops/inspect"
	"github.com/singerlake/singerlake/internal/ops/rebuild"
	"github.com/singerlake/singerlake/internal/ops/upkeep"
	"github.com/singerlake/singerlake/reader"
	"github.com/singerlake/singerlake/writer"
)

// library returns the table as iceberg-go has it, with the engine as its catalog.
func (e *engine) library() *table.Table {
	head := e.table().Head()
	e.metadata = must(head.Whole())
	return table.New([]string{"s"}, e.metadata, head.Location, iceio.LoadFSFunc(nil, e.folder), e)
}

func (e *engine) LoadTable(context.Context, table.Identifier) (*table.Table, error) {
	return e.library(), nil
}

func (e *engine) CommitTable(
	_ context.Context,
	_ table.Identifier,
	_ []table.Requirement,
	updates []table.Update,
) (table.Metadata, string, error) {
	e.update(updates...)
	return e.metadata, e.table().Head().Location, nil
}

func (e *engine) appendByLibrary(rows ...string) {
	fields := must(table.SchemaToArrowSchema(e.metadata.CurrentSchema(), nil, true, false))
	batch, _, err := array.RecordFromJSON(
		memory.DefaultAllocator,
		fields,
		strings.NewReader("["+strings.Join(rows, ",")+"]"),
	)
	check(e.t, err)
	must(
		e.library().AppendTable(e.t.Context(), array.NewTableFromRecords(fields, []arrow.RecordBatch{batch}), 100, nil),
	)
}

func (e *engine) deleteByLibrary(ids ...int64) {
	must(e.library().Delete(e.t.Context(), ice.IsIn(ice.Reference("id"), ids...), nil))
}

func (l lake) verify() {
	l.t.Helper()
	options := inspect.VerifyOptions{Deep: true, Sizes: upkeep.SizesOf(128, 512), MemoryLimitMB: 512}
	equal(l.t, "faults", inspect.Verify(l.t.Context(), l.Catalog, l.table(), options).Faults)
}

// withSharedPuffin has iceberg-go delete the rows 1 and 4 of six. It returns the bookmark from before that.
func withSharedPuffin(t *testing.T) (e *engine, deletes []*iceberg.File, state []byte) {
	e = newEngine(t, 3, columns("1 !id long"), 1)
	e.update(table.NewSetPropertiesUpdate(ice.Properties{table.WriteDeleteModeKey: table.WriteModeMergeOnRead}))
	e.appendByLibrary(ids(1, 2, 3)...)
	e.appendByLibrary(ids(4, 5, 6)...)
	state = e.replay(reader.Config{}, nil).state
	e.deleteByLibrary(1, 4)
	deletes = must(e.table().Files(t.Context(), e.table().Current())).Deletes
	if len(deletes) != 2 || deletes[0].Path != deletes[1].Path {
		t.Fatalf("iceberg-go wrote %v", iceberg.Paths(deletes))
	}
	return e, deletes, state
}

func TestASquashedCommitKeepsTheOtherVectorsOfAPuffinFile(t *testing.T) {
	e, _, _ := withSharedPuffin(t)
	handle := e.table()
	handle.Head().Limits.OneSnapshot = true
	check(t, handle.Commit(t.Context(), iceberg.Upkeep, func(tx *iceberg.Tx) error {
		files := must(tx.Files(t.Context()))
		f, delta := files.Data[0], iceberg.Delta{Action: iceberg.ActionCompact}
		check(t, tx.Snapshot(t.Context(), delta))
		delta.Add = []*iceberg.File{must(tx.WriteDeletes(t.Context(), f, must(files.Dead(t.Context(), f))))}
		delta.Remove = files.OnlyFor(f)
		return tx.Snapshot(t.Context(), delta)
	}))
	equal(t, "rows", e.rows(), ids(2, 3, 5, 6)...)
}

func TestRelocatingASharedPuffinFile(t *testing.T) {
	e, _, _ := withSharedPuffin(t)
	warehouse := t.TempDir()
	check(t, os.MkdirAll(filepath.Join(warehouse, "raw"), 0o755))
	check(t, os.Rename(e.folder, filepath.Join(warehouse, "raw", "s")))
	for _, path := range must(filepath.Glob(filepath.Join(warehouse, "raw/s/metadata/*.metadata.json"))) {
		check(t, os.Rename(path, strings.Replace(path, ".metadata.json", "-engine.metadata.json", 1)))
	}
	moved := openLake(t, catalog.Config{Warehouse: warehouse})
	options := rebuild.DiscoverOptions{Folder: warehouse, Namespace: "raw", Progress: func(int, int) {}}
	if done := must(rebuild.Relocate(t.Context(), moved.Catalog, options)); len(done) != 1 || done[0].Error != "" {
		t.Fatalf("got %+v", done)
	}
	equal(t, "rows", moved.rows(), ids(2, 3, 5, 6)...)
	// iceberg-go also holds each vector's data file in the Puffin footer against the manifest's.
	head := moved.table().Head()
	theirs := table.New([]string{"s"}, must(head.Whole()), head.Location, iceio.LoadFSFunc(nil, warehouse), nil)
	if rows := must(theirs.Scan().ToArrowTable(t.Context())).NumRows(); rows != 4 {
		t.Errorf("iceberg-go reads %d rows", rows)
	}
}

func TestVectorsThatShareAPuffinFile(t *testing.T) {
	e, deletes, state := withSharedPuffin(t)
	equal(t, "rows", e.rows(), ids(2, 3, 5, 6)...)
	changes := e.replay(reader.Config{}, state).events
	if len(changes) != 2 || !strings.Contains(strings.Join(changes, ""), `{"deleted":true,"id":4}`) {
		t.Errorf("the changes are %v", changes)
	}

	// A load replaces one of the two vectors, and the file must stay for the other.
	upsert := func(id int) { e.load(adopting, schemaLine(`"id"`, idOnly), recordLine(ids(id)[0])) }
	upsert(2)
	e.expire()
	must(upkeep.Clean(t.Context(), e.Catalog, e.table(), 0, false))
	equal(t, "rows after a load", e.rows(), ids(2, 3, 5, 6)...)
	e.verify()

	upsert(5)
	e.expire()
	if _, err := os.Stat(deletes[0].Path); err == nil {
		t.Errorf("%s is still there", filepath.Base(deletes[0].Path))
	}
	e.deleteByLibrary(3) // it merges with a vector of ours
	equal(t, "rows at the end", e.rows(), ids(2, 5, 6)...)
	e.verify()
}

// defaulted returns a field as columns takes it, with defaults in JSON.
func defaulted(field, initial, write string) ice.NestedField {
	f := columns(field).Field(0)
	if json.Unmarshal([]byte(initial), &f.InitialDefault) != nil ||
		json.Unmarshal([]byte(write), &f.WriteDefault) != nil {
		panic(field)
	}
	return f
}

func (e *engine) addColumns(added ...ice.NestedField) {
	e.metadata = must(e.table().Head().Whole())
	current := e.metadata.CurrentSchema()
	e.evolve(ice.NewSchema(0, append(current.Fields(), added...)...), current.IdentifierFieldIDs...)
}

func TestDefaultsOfEachType(t *testing.T) {
	for _, c := range []struct{ field, value, want string }{
		{"v boolean", `true`, `true`},
		{"!v int", `-5`, `-5`},
		{"v long", `9007199254740991`, `9007199254740991`},
		{"v float", `0.1`, `0.1`},
		{"v double", `1e300`, `1e+300`},
		{"v decimal(9, 2)", `"-1.25"`, `-1.25`},
		{"v date", `"1969-12-31"`, `"1969-12-31"`},
		{"v time", `"01:02:03.000004"`, `"01:02:03.000004"`},
		{"v timestamp", `"2024-01-02T03:04:05.123456"`, `"2024-01-02T03:04:05.123456"`},
		{"v timestamptz", `"2024-01-02T03:04:05.000000+00:00"`, `"2024-01-02T03:04:05+00:00"`},
		{"!v string", `""`, `""`},
		{"v uuid", `"12151fd2-7586-11e9-8f9e-2a86e4085a59"`, `"12151fd2-7586-11e9-8f9e-2a86e4085a59"`},
		{"v fixed[2]", `"00FF"`, `"00ff"`},
		{"v binary", `"00ff"`, `"00ff"`},
		{"v " + listOf(3, listOf(4, `"int"`)), `[[1,null],[],[2]]`, `[[1,null],[],[2]]`},
		{`v {"type":"map","key-id":3,"key":"string","value-id":4,"value-required":false,"value":"int"}`, `{"keys":["a","b"],"values":[1,2]}`, `{"a":1,"b":2}`},
	} {
		t.Run(c.field, func(t *testing.T) {
			e := newEngine(t, 3, columns("1 !id long"))
			e.append(ids(1, 2)...)
			e.addColumns(defaulted("2 "+c.field, c.value, c.value))
			want := []string{
				`{"id":1,"v":` + c.want + `}`,
				`{"id":2,"v":` + c.want + `}`,
				`{"id":3,"v":` + c.want + `}`,
			}
			equal(t, "old rows", e.rows(), want[:2]...)
			e.load(adopting, schemaLine("", idOnly), recordLine(`{"id":3}`))
			equal(t, "with a new one", e.rows(), want...)
			e.compact()
			equal(t, "compacted", e.rows(), want...)
			e.verify()
		})
	}
}

func TestNestedDefaults(t *testing.T) {
	shaped := func(more ...ice.NestedField) *ice.Schema {
		inner := &ice.StructType{FieldList: append(columns("4 a long").Fields(), more...)}
		return ice.NewSchema(0, columns("1 !id long").Field(0),
			ice.NestedField{ID: 2, Name: "l", Type: &ice.ListType{ElementID: 3, Element: inner}})
	}
	point := func(id int, name string, value any) ice.NestedField {
		x := defaulted(fmt.Sprint(id+1, " x int"), "1", "2")
		return ice.NestedField{
			ID:             id,
			Name:           name,
			Type:           &ice.StructType{FieldList: []ice.NestedField{x}},
			InitialDefault: value,
			WriteDefault:   value,
		}
	}
	const value = `[{"a":1},null,{}]`
	for _, arrow := range []bool{false, true} {
		e := newEngine(t, 3, shaped())
		e.append(`{"id":1,"l":`+value+`}`, `{"id":2,"l":[]}`, `{"id":3}`)
		e.evolve(
			shaped(
				defaulted("5 b "+listOf(6, `"int"`), "[1,1]", "[2]"),
				point(7, "p", map[string]any{}),
				point(9, "none", nil),
			),
		)

		from := newLake(t)
		from.load(
			writer.Config{},
			schemaLine(
				"",
				idOnly+`,"l":{"type":"array","items":{"type":"object","properties":{"a":{"type":"integer"}}}}`,
			),
			recordLine(`{"id":4,"l":`+value+`}`),
		)
		pipe(from, e.lake, reader.Config{Arrow: arrow}, adopting, nil, 0)
		equal(t, "rows", e.rows(),
			`{"id":1,"l":[{"a":1,"b":[1,1],"p":{"x":1}},null,{"b":[1,1],"p":{"x":1}}]}`, `{"id":2,"l":[]}`, `{"id":3}`,
			`{"id":4,"l":[{"a":1,"b":[2],"p":{"x":2}},null,{"b":[2],"p":{"x":2}}]}`)
	}
}

func TestWriteDefaults(t *testing.T) {
	keep, withN := writer.Config{OnMissingProperty: writer.KeepMissing}, idOnly+`,"n":{"type":["null","integer"]}`
	for name, c := range map[string]struct {
		config     writer.Config
		properties string
		records    []string
		want       []string
	}{
		"no property":          {writer.Config{}, idOnly, ids(1, 2), []string{`{"id":1,"n":7,"r":8}`, `{"id":2,"n":7,"r":8}`}},
		"stored values stay":   {keep, idOnly, ids(1, 2), []string{`{"id":1,"n":5,"o":6,"r":4}`, `{"id":2,"n":7,"r":8}`}},
		"a property's null":    {writer.Config{}, withN, []string{`{"id":1,"n":null}`, `{"id":2,"n":3}`}, []string{`{"id":1,"r":8}`, `{"id":2,"n":3,"r":8}`}},
		"an undeclared value":  {writer.Config{OnNewProperty: writer.DropNew}, idOnly, []string{`{"id":1,"n":3}`}, []string{`{"id":1,"n":7,"r":8}`}},
		"a property's sibling": {writer.Config{}, idOnly + `,"n":{"type":"string"}`, []string{`{"id":1,"n":"x"}`}, []string{`{"id":1,"n":"x","r":8}`}},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEngine(t, 3, columns("1 !id long"), 1)
			e.load(adopting, schemaLine(`"id"`, idOnly), recordLine(`{"id":1}`))
			e.addColumns(
				defaulted("100 n long", "5", "7"),
				defaulted("101 o long", "6", "null"),
				defaulted("102 !r long", "4", "8"),
			)
			equal(t, "the first replay", e.replay(reader.Config{}, nil).events, `{"id":1,"n":5,"o":6,"r":4}`)
			lines := []string{schemaLine(`"id"`, c.properties)}
			for _, record := range c.records {
				lines = append(lines, recordLine(record))
			}
			for range 2 {
				e.load(c.config, lines...)
				equal(t, "rows", e.rows(), c.want...)
				e.compact()
			}
			if r, _ := e.table().Schema().FindFieldByName("r"); !r.Required || r.WriteDefault != 8.0 {
				t.Errorf("the column has become %+v", r)
			}
			e.verify()
		})
	}
}

func TestForgetAndRecoverWithDefaults(t *testing.T) {
	e := newEngine(t, 3, columns("1 !id long"), 1)
	e.load(adopting, schemaLine(`"id"`, idOnly), recordLine(`{"id":1}`))
	e.addColumns(defaulted("100 n long", "5", "7"))
	e.load(adopting, schemaLine(`"id"`, idOnly), recordLine(`{"id":2}`))
	e.load(adopting, schemaLine(`"id"`, idOnly+`,"N":{"type":"integer"}`), recordLine(`{"id":3,"N":9}`))
	e.load(adopting, schemaLine(`"id"`, idOnly), recordLine(`{"id":4}`))
	want := []string{`{"N":5,"id":1}`, `{"N":7,"id":2}`, `{"N":7,"id":4}`, `{"N":9,"id":3}`}
	equal(t, "rows", e.rows(), want...)

	check(t, os.RemoveAll(filepath.Join(e.folder, "metadata")))
	options := rebuild.RecoverOptions{
		Ident:    tableID,
		Location: e.folder,
		Sizes:    upkeep.SizesOf(128, 512),
		Progress: func(int, int) {},
	}
	equal(t, "passed over", must(rebuild.Recover(t.Context(), e.Catalog, options)).PassedOver)
	equal(t, "recovered", e.rows(), want...)

	must(erase.Forget(t.Context(), e.table(), erase.Erasure{Column: "n", Values: []string{"5"}}))
	equal(t, "after forget", e.rows(), want[1:]...)
}

func TestForgetFindsNoDefaultInADroppedColumn(t *testing.T) {
	e := newEngine(t, 3, columns("1 !id long"))
	e.addColumns(defaulted("2 n long", "5", "5"))
	e.evolve(columns("1 !id long"))
	e.load(adopting, schemaLine("", idOnly), recordLine(`{"id":1}`))
	must(erase.Forget(t.Context(), e.table(), erase.Erasure{Column: "n", Values: []string{"5"}}))
	equal(t, "rows", e.rows(), ids(1)...)
}

func TestRefusalsForDefaults(t *testing.T) {
	e := newEngine(t, 3, columns("1 !id long"))
	e.append(`{"id":1}`)
	e.addColumns(defaulted("2 n long", "5", "5"))
	e.load(adopting, schemaLine("", idOnly+`,"n":{"type":"integer"}`))
	e.refuses(
		writer.Config{OnTypeChange: writer.Widen},
		input(schemaLine("", idOnly+`,"n":{"type":"string"}`)),
		`"n" has a default`,
	)

	e.addColumns(defaulted("100 !r long", "1", "null"))
	e.refuses(adopting, input(schemaLine("", idOnly)), `"r" is a required`)

	e.addColumns(defaulted("101 d date", `"soon"`, "null"))
	_, err := e.try(fullTable, nil)
	if err == nil || !strings.Contains(err.Error(), `default value of the column "d"`) {
		t.Errorf("got %v", err)
	}
}

func TestADateThatBecameATimestamp(t *testing.T) {
	e := newEngine(t, 3, columns("1 d date"))
	e.append(`{"d":"2024-01-02"}`)
	e.evolve(columns("1 d timestamp"))
	equal(t, "rows", e.rows(), `{"d":"2024-01-02T00:00:00"}`)
}

func TestAVariantIsRefusedByName(t *testing.T) {
	e := newEngine(t, 3, columns("1 id long", "2 v variant"))
	if _, err := e.try(fullTable, nil); err == nil || !strings.Contains(err.Error(), `"v": the type variant`) {
		t.Errorf("got %v", err)
	}
}
