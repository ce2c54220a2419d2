package writer_test

import (
	"bytes"
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/singerlake/singerlake/internal/testkit/awsfake"
	sim "github.com/singerlake/singerlake/internal/testkit/simulation"
	"github.com/singerlake/singerlake/writer"
)

// The people have a nested field, a value that misfits its column and an undeclared property.
var (
	peopleSchema = sim.Schema(
		"s",
		idAndName+`,"born":{"type":"string","format":"date"},"home":{"type":"object","properties":{"street":{"type":"string"}}}`,
		"id",
	)
	people = []string{
		`{"id":1,"name":"Replaced","born":"1990-01-01"}`,
		`{"id":1,"name":"Annabel","born":"0000-00-00","home":{"street":"Elmstreet"},"phone":"555-0100"}`,
	}
	formats = []string{"jsonl", "jsonl.gz", "parquet", "arrow", "arrows"}
)

func batch(location string) string {
	return fmt.Sprintf(`{"type":"BATCH","stream":"s","encoding":{"format":"jsonl"},"manifest":[%q]}`, location)
}

func encodePeople(t *testing.T, format string) []byte {
	text := arrow.BinaryTypes.String
	metadata := arrow.MetadataFrom(
		map[string]string{"singer:stream": "s", "singer:schema": peopleSchema, "singer:state": `{"at":1}`},
	)
	schema := arrow.NewSchema([]arrow.Field{
		{
			Name: "id",
			Type: arrow.PrimitiveTypes.Int32,
		},
		{Name: "name", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: text}},
		{
			Name: "born",
			Type: text,
		},
		{Name: "home", Type: arrow.StructOf(arrow.Field{Name: "street", Type: text, Nullable: true}), Nullable: true},
		{Name: "phone", Type: text, Nullable: true},
	}, &metadata)
	rows, _, err := array.RecordFromJSON(
		memory.DefaultAllocator,
		schema,
		strings.NewReader("["+strings.Join(people, ",")+"]"),
	)
	sim.Check(t, err)
	var out bytes.Buffer
	var w interface {
		Write(arrow.RecordBatch) error
		Close() error
	}
	switch lines := []byte(strings.Join(people, "\n")); format {
	case "jsonl":
		return lines
	case "jsonl.gz":
		zipper := gzip.NewWriter(&out)
		_, _ = zipper.Write(lines) // Close reports a failure
		sim.Check(t, zipper.Close())
		return out.Bytes()
	case "parquet":
		w, err = pqarrow.NewFileWriter(schema, &out, nil, pqarrow.DefaultWriterProps())
	case "arrow":
		w, err = ipc.NewFileWriter(&out, ipc.WithSchema(schema))
	default:
		w = ipc.NewWriter(&out, ipc.WithSchema(schema))
	}
	sim.Check(t, err)
	sim.Check(t, w.Write(rows))
	sim.Check(t, w.Close())
	return out.Bytes()
}

func TestBatchFilesLoadInOrderWithRecords(t *testing.T) {
	for _, format := range formats {
		t.Run(format, func(t *testing.T) {
			server, local := awsfake.Start(t), filepath.Join(t.TempDir(), "a b=1")
			lake := sim.OnAWS(t, server.URL)
			server.PutObject("s3://batches/a b=1", encodePeople(t, format))
			sim.Check(t, os.WriteFile(local, encodePeople(t, format), 0o600))
			lake.Load(defaults, peopleSchema, record(1, "before"), batch("s3://batches/a b=1"))
			lake.Expect("s", people[1])
			lake.Load(defaults, peopleSchema, batch("file://"+local), record(1, "after"))
			lake.Expect("s", row(1, "after"))
		})
	}
}

func TestArrowInputMustBeWhole(t *testing.T) {
	lake, stream := sim.Local(t), encodePeople(t, "arrows")
	for cut := 4; cut < len(stream); cut += 4 {
		_, states, err := lake.Try(writer.Config{NoLock: true}, bytes.NewReader(stream[:cut]))
		if err == nil || len(states) > 0 {
			t.Fatalf("%d of %d bytes: printed %v, error %v", cut, len(stream), states, err)
		}
	}
	if _, states, err := lake.Try(defaults, bytes.NewReader(stream)); err != nil || len(states) != 1 {
		t.Fatalf("printed %v, error %v", states, err)
	}
	lake.Expect("s", people[1])
}

func TestPersonalDataReachesNoFile(t *testing.T) {
	config := writer.Config{PIIHashKey: "key", Streams: []writer.Stream{{Name: "s", Columns: []writer.Column{
		{
			Name: "name",
			PII:  "hash",
		},
		{Name: "home.street", PII: "hash"},
		{Name: "phone", PII: "drop"},
		{Name: "born", PII: "tag"},
	}}}}
	hash := func(value string) []byte {
		mac := hmac.New(sha256.New, []byte(config.PIIHashKey))
		mac.Write([]byte(value))
		return mac.Sum(nil)
	}
	for _, format := range formats {
		t.Run(format, func(t *testing.T) {
			lake, file := sim.Local(t), filepath.Join(t.TempDir(), "batch")
			sim.Check(t, os.WriteFile(file, encodePeople(t, format), 0o600))
			lake.Load(config, peopleSchema, batch(file))
			lake.Expect(
				"s",
				fmt.Sprintf(
					`{"id":1,"name":"%x","born":"0000-00-00","home":{"street":"%x"}}`,
					hash("Annabel"),
					hash("Elmstreet"),
				),
			)
			for _, value := range []string{"Replaced", "Annabel", "Elmstreet", "555-0100"} {
				if holders := lake.Holders("s", value); len(holders) > 0 {
					t.Errorf("%s is in %v", value, holders)
				}
			}
			if born, _ := lake.Table("s").
				Schema().
				FindFieldByName("born"); lake.Files("s").Data[0].Metrics().Lower[born.ID] != nil {
				t.Error("the tagged column has bounds")
			}
		})
	}
}
