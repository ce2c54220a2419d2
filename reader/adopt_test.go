package reader_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	ice "github.com/apache/iceberg-go"

	"github.com/singerlake/singerlake/writer"
)

// These tests of the load lie here because they need this package's stand-in for another engine.

var adopting = writer.Config{Adopt: true}

// expectSame checks that a table's columns are still the engine's, but for Singerlake's own.
func (e *engine) expectSame() {
	e.t.Helper()
	var kept []ice.NestedField
	for _, f := range e.table().Schema().Fields() {
		if !strings.HasPrefix(f.Name, "_sdc_") {
			kept = append(kept, f)
		}
	}
	if got, want := ice.NewSchema(
		0,
		kept...), e.metadata.CurrentSchema(); got.String() != ice.NewSchema(0, want.Fields()...).
		String() {
		e.t.Errorf("the columns are %s, want %s", got, want)
	}
}

func (l lake) refuses(config writer.Config, input io.Reader, words ...string) {
	l.t.Helper()
	_, err := writer.Load(l.t.Context(), l.Catalog, input, io.Discard, config)
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			l.t.Errorf("want %s in the error: %v", word, err)
		}
	}
}

func input(lines ...string) io.Reader { return strings.NewReader(strings.Join(lines, "\n") + "\n") }

func TestAdoptedColumnsTakeTheirValues(t *testing.T) {
	const (
		integer, number, text = `{"type":"integer"}`, `{"type":"number"}`, `{"type":"string"}`
		id                    = `"6f1c1f0e-8a54-4c1b-9d55-0c6f5f0f7a11"`
	)
	for _, c := range []struct{ column, property, value, want, unfit string }{
		{"int", integer, `"-7"`, `-7`, `2147483648`},
		{"int", `{"type":"string","format":"singer.decimal","scale":0}`, `"7.0"`, `"7"`, `"x"`},
		{"float", number, `0.1`, `0.1`, `1e39`},
		{"decimal(5,2)", number, `-999.990`, `-999.99`, `1000`},
		{"decimal(12,2)", integer, `5`, `5`, `1e10`},
		{"decimal(25,20)", `{"type":"number","multipleOf":0.01}`, `-1.25`, `-1.25`, `1e5`},
		{"uuid", text, strings.ToUpper(id), id, `"6f1c"`},
		{"time", text, `"10:30:00.5Z"`, `"10:30:00.500000"`, `"25:00:00"`},
		{"timestamp", text, `"2024-01-02 03:04:05"`, `"2024-01-02T03:04:05"`, `"soon"`},
		{"date", `{"type":"string","format":"date-time"}`, `"2024-01-02T00:00:00Z"`, `"2024-01-02"`, `"soon"`},
		{"binary", text, `"\\x00FF"`, `"00ff"`, `"xyz"`},
		{"binary", `{"type":"string","contentEncoding":"base64"}`, `"abcd"`, `"abcd"`, `"?"`},
		{"fixed[2]", text, `"00ff"`, `"00ff"`, `"00"`},
		{"string", `{"properties":{"a":` + integer + `}}`, `{"a":1}`, `{"a":1}`, `{"b":2}`},
		{listOf(3, `"int"`), `{"items":` + integer + `}`, `"{1,NULL}"`, `[1,null]`, `[1e10]`},
		{listOf(3, `"uuid"`), `{"type":"array"}`, `[` + id + `]`, `[` + id + `]`, `5`},
		{mapOf(3, "int", `"float"`), `{"type":"object"}`, `{"1":"0.5","2":1}`, `{"1":0.5,"2":1}`, `{"1":1,"x":2}`},
		{mapOf(3, "string", listOf(5, `"time"`)), `{"properties":{"a":{}}}`, `"{\"a\":[\"01:02\"],\"b\":[]}"`, `{"a":["01:02:00"],"b":[]}`, `[]`},
		{structOf("3 a int"), `{"type":"object"}`, `{"a":"1"}`, `{"a":1}`, `{"b":1}`},
	} {
		t.Run(c.column, func(t *testing.T) {
			e := newEngine(t, 2, columns("1 !id int", "2 v "+c.column))
			head := schemaLine(`"id"`, idOnly+`,"v":`+c.property)
			e.load(adopting, head, recordLine(`{"id":1}`), recordLine(`{"id":2,"v":`+c.unfit+`}`))
			e.load(writer.Config{}, head, recordLine(`{"id":1,"v":`+c.value+`}`))
			e.expectSame()
			want := []string{`{"id":1,"v":` + c.want + `}`, `{"id":2,"v":` + c.unfit + `}`}
			equal(t, "rows", e.rows(), want...)
			e.compact()
			equal(t, "rows after compaction", e.rows(), want...)
		})
	}
}

func TestAnAdoptedKeyMatchesTheEnginesRows(t *testing.T) {
	for _, c := range []struct{ column, property, stored, sent string }{
		{"int", "integer", `7`, `7`},
		{"string", "integer", `"7"`, `7`},
		{"decimal(9,2)", "number", `"7.50"`, `7.5`},
		{"uuid", "string", `"6f1c1f0e-8a54-4c1b-9d55-0c6f5f0f7a11"`, `"6f1c1f0e-8a54-4c1b-9d55-0c6f5f0f7a11"`},
		{"time", "string", `"10:30:00"`, `"10:30:00"`},
	} {
		for _, partition := range []string{"k", "bucket(4, k)"} {
			t.Run(c.column+" by "+partition, func(t *testing.T) {
				e := newEngine(t, 2, columns("1 k "+c.column, "2 n int"))
				e.append(`{"k":` + c.stored + `,"n":1}`)
				config := writer.Config{
					Streams: []writer.Stream{{Name: "s", Adopt: true, PartitionBy: []string{partition}}},
				}
				for _, n := range []string{"2", "3"} {
					record := `{"k":` + c.sent + `,"n":` + n + `}`
					e.load(
						config,
						schemaLine(`"k"`, `"k":{"type":"`+c.property+`"},"n":{"type":"integer"}`),
						recordLine(record),
					)
					equal(t, "rows", unquoted(e.rows()), unquoted([]string{record})...)
				}
			})
		}
	}
}

const requiredProperties = idOnly + `,"name":{"type":"string"},"n":{"type":"integer"},` +
	`"u":{"properties":{"a":{"type":"integer"},"l":{"items":{"type":"integer"}}}}`

func withRequired(t *testing.T) *engine {
	list := strings.Replace(listOf(7, `"int"`), "false", "true", 1)
	return newEngine(t, 2, columns("1 !id int", "2 !name string", "3 !n int", "4 u "+structOf("5 !a int", "6 l "+list)))
}

func TestAdoptedColumnsStayRequired(t *testing.T) {
	e, head := withRequired(t), schemaLine(`"id"`, requiredProperties)
	good := recordLine(`{"id":3,"name":"c","n":3,"u":{"a":3,"l":[]}}`)
	for record, column := range map[string]string{
		`{"id":4,"n":4}`:                                   `"name"`,
		`{"id":4,"name":null,"n":4}`:                       `"name"`,
		`{"id":4,"name":"d","n":"many"}`:                   `"n"`,
		`{"id":4,"name":"d","n":4,"u":{}}`:                 `"u.a"`,
		`{"id":4,"name":"d","n":4,"u":{"a":4,"l":[null]}}`: `"u.l"`,
	} {
		e.refuses(adopting, input(head, good, recordLine(record)), "line 3", `stream "s"`, column, "required")
	}
	for declared, column := range map[string]string{`"name":`: `"name"`, `"a":`: `"u.a"`} {
		e.refuses(adopting, input(strings.Replace(head, declared, `"other":`, 1)), "line 1", column, "required")
	}
	e.load(adopting, head, good)
	e.load(writer.Config{LoadMethod: writer.AppendOnly}, head, good)
	e.expectSame()
	e.refuses(adopting, input(schemaLine(`"id"`, idOnly)), "line 1", `"name"`, "required")
}

func TestHeldRecordsTakeRequiredValuesFromTheStoredRow(t *testing.T) {
	const deleteTwo = `{"id":2,"name":null,"_sdc_deleted_at":"2124-01-02T00:00:00Z"}`
	asArrow := func(records ...string) io.Reader {
		metadata := arrow.MetadataFrom(map[string]string{"singer:stream": "s"})
		fields := arrow.NewSchema([]arrow.Field{
			{Name: "id", Type: arrow.PrimitiveTypes.Int64},
			{Name: "n", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
			{Name: "_sdc_deleted_at", Type: arrow.BinaryTypes.String, Nullable: true},
		}, &metadata)
		batch, _, err := array.RecordFromJSON(
			memory.DefaultAllocator,
			fields,
			strings.NewReader("["+strings.Join(records, ",")+"]"),
		)
		check(t, err)
		out, path := new(bytes.Buffer), filepath.Join(t.TempDir(), "rows.arrow")
		w := ipc.NewWriter(out, ipc.WithSchema(fields))
		check(t, errors.Join(w.Write(batch), w.Close(), os.WriteFile(path, out.Bytes(), 0o600)))
		return input(schemaLine(`"id"`, requiredProperties),
			fmt.Sprintf(`{"type":"BATCH","stream":"s","encoding":{"format":"arrow"},"manifest":[%q]}`, "file://"+path))
	}
	asJSON := func(records ...string) io.Reader {
		lines := []string{schemaLine(`"id"`, requiredProperties)}
		for _, record := range records {
			lines = append(lines, recordLine(record))
		}
		return input(lines...)
	}
	for name, encode := range map[string]func(...string) io.Reader{"json": asJSON, "arrow": asArrow} {
		for _, method := range []writer.LoadMethod{writer.Upsert, writer.History} {
			t.Run(name+" "+string(method), func(t *testing.T) {
				e := withRequired(t)
				config := writer.Config{Adopt: true, LoadMethod: method, OnMissingProperty: writer.KeepMissing}
				stored := []string{`{"id":1,"name":"a","n":1,"u":{"a":1,"l":[1]}}`, `{"id":2,"name":"b","n":2}`}
				if method == writer.History { // that adopts only an empty table
					must(writer.Load(t.Context(), e.Catalog, asJSON(stored...), io.Discard, config))
				} else {
					e.append(stored...)
				}
				must(writer.Load(t.Context(), e.Catalog, encode(`{"id":1,"n":5}`, deleteTwo), io.Discard, config))
				e.expectSame()
				events := strings.Join(e.replay(fullTable, nil).events, " ")
				for _, want := range []string{`{"id":1,"n":5,"name":"a","u":{"a":1,"l":[1]}}`, `"id":2,"n":2,"name":"b"}`} {
					if !strings.Contains(events, want) {
						t.Errorf("want %s in %s", want, events)
					}
				}
				e.refuses(config, encode(`{"id":1,"n":6}`, `{"id":1,"n":null}`), `"n"`, "required")
				e.refuses(config, encode(`{"id":9,"n":9}`), `stream "s"`, `"name"`, "required")
			})
		}
	}
}

func TestAnAdoptedColumnIsNoChangeOfType(t *testing.T) {
	for _, config := range []writer.Config{
		{OnTypeChange: "widen"}, {OnTypeChange: "fail"}, {OnTypeChange: "widen", LoadMethod: writer.Overwrite},
	} {
		e, record := withRequired(t), `{"id":1,"n":2,"name":"b","u":{"a":2,"l":[2]}}`
		e.append(`{"id":1,"name":"a","n":1}`)
		config.Adopt = true
		e.load(config, schemaLine(`"id"`, requiredProperties), recordLine(record), stateLine)
		e.expectSame()
		equal(t, "rows", e.rows(), record)
	}
}

func TestARequiredColumnWidensOrRefusesAChangeOfType(t *testing.T) {
	e := withRequired(t)
	e.append(`{"id":1,"name":"a","n":1}`)
	head := schemaLine(
		`"id"`,
		strings.Replace(requiredProperties, `"n":{"type":"integer"}`, `"n":{"type":"number"}`, 1),
	)
	record := `{"id":2,"n":2.5,"name":"b"}`
	e.refuses(adopting, input(head, recordLine(record)), "line 1", `"n"`, "required")
	e.load(writer.Config{Adopt: true, OnTypeChange: "widen"}, head, recordLine(record))
	equal(t, "rows", e.rows(), `{"id":1,"n":1,"name":"a"}`, record)
	if n, _ := e.table().Schema().FindFieldByName("n"); !n.Required || n.Type.Type() != "double" {
		t.Errorf("the column is %s", n)
	}
}
