package decode_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/singerlake/singerlake/internal/rows/decode"
	"github.com/singerlake/singerlake/internal/rows/render"
	"github.com/singerlake/singerlake/internal/wire/jsontree"
	"github.com/singerlake/singerlake/internal/wire/pgarray"
	"github.com/singerlake/singerlake/internal/wire/scalar"
	"github.com/singerlake/singerlake/schema"
)

const message = `{"type": "SCHEMA", "stream": "t", "schema": {"properties": {
	"i": {"type": "integer"}, "f": {"type": "number"}, "d": {"type": "number", "multipleOf": 0.01}, "s": {"type": "string"}, "b": {"type": "boolean"},
	"at": {"type": "string", "format": "date-time"}, "any": {}, "a property with a rather long name": {"type": "integer"},
	"o": {"type": "object", "properties": {"i": {"type": "integer"}, "l": {"type": "array", "items": {"type": "string"}}}},
	"l": {"type": "array", "items": {"type": "object", "properties": {"n": {"type": "integer"}, "m": {"type": "array", "items": {"type": "array", "items": {"type": "number"}}}}}}}}}`

const sample = `{"i": 734201, "f": 12.3456, "d": 412.75, "s": "please ring twice, caf\u00e9", "b": false, "at": "2026-01-17T23:53:22.104477+00:00", "any": {"k": [1]}, "o": {"i": -1, "l": ["a", null]}, "l": [{"n": 3, "m": [[1.5], [], null]}, null]}`

func compile(t testing.TB) (*decode.Plan, schema.Binding) {
	return compileMessage(t, message, schema.Options{})
}

func compileMessage(t testing.TB, message string, o schema.Options) (*decode.Plan, schema.Binding) {
	v, err := schema.Parse([]byte(message), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	evolution, err := schema.Evolve(schema.Layout{}, v, o)
	if err != nil {
		t.Fatal(err)
	}
	plan, err := decode.Compile(evolution.Binding, decode.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return plan, evolution.Binding
}

// meaning reduces a value to what must survive: nulls in objects go, and a scalar is what it
// stands for, as a column may convert "42" to 42.
func meaning(value any) any {
	switch v := value.(type) {
	case map[string]any:
		out := map[string]any{}
		for name, member := range v {
			if member != nil {
				out[name] = meaning(member)
			}
		}
		if len(out) == 0 { // "{}" spells an empty object and an empty list
			return []any{}
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i := range v {
			out[i] = meaning(v[i])
		}
		return out
	case bool:
		return meaning(map[bool]string{true: "1", false: "0"}[v])
	case json.Number:
		return meaning(string(v))
	case string:
		if spelled, ok := spelledIn(v); ok {
			return meaning(spelled)
		}
		if short, ok := scalar.Shortest([]byte(v)); ok {
			v = string(short)
		}
		if truth, fit := scalar.Bool([]byte(v)); fit == scalar.Exact && len(v) > 1 {
			return meaning(truth)
		}
		if micros, fit := scalar.Timestamp([]byte(v)); fit == scalar.Exact {
			return micros
		}
		if _, exponent, _ := strings.Cut(strings.ToLower(v), "e"); len(exponent) > 4 {
			if v = string(scalar.Canonical([]byte(v))); strings.ContainsAny(v, "eE") { // too large for math/big
				return v
			}
		}
		if number, ok := new(big.Rat).SetString(strings.TrimSpace(v)); ok {
			return number.String()
		}
	}
	return value
}

// spelledIn returns the object or array that a string spells, in JSON or as PostgreSQL does.
func spelledIn(text string) (value any, ok bool) {
	spelling := []byte(strings.TrimSpace(text))
	if array, ok := pgarray.JSON(spelling); ok {
		spelling = array
	}
	value, err := parse(spelling)
	return value, err == nil && (spelling[0] == '{' || spelling[0] == '[')
}

func parse(text []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return value, errors.Join(decoder.Decode(&value), json.Unmarshal(text, new(json.RawMessage)))
}

// FuzzRecord holds the decoder against encoding/json: it takes the same records, and loses no value.
func FuzzRecord(f *testing.F) {
	for _, seed := range []string{
		sample, `{}`, `{"i":"42","f":"x","d":0.005,"s":5,"b":"TRUE","at":"0000-00-00","extra":[1]}`, `{ "i" : 1 , "i" : 2 }`, `{"\u0069":1e3,"s":"\ud83d"}`,
		`{"o":{"extra":1},"l":[{"m":[[1,"x"]]},3]}`, `{"o":[],"l":{},"s":{"a":1}}`, `{"f":12345678901234567.89,"i":9223372036854775808,"d":"-1.10"}`,
		`{"o":"{\"i\":1,\"i\":2,\"l\":\"{a,NULL}\"}","l":"[{\"m\":\"{{1,2}}\"}]"}`, `{"o":"{}","l":"{}","at":"infinity"}`,
		`{"d":1.100000000000000088817841970012523233890533447265625,"i":0.4,"f":1e-400}`,
		`{"a property with a rather long name":-0}`, `{"i":01}`, `{"i":1,}`, `{"b":tru}`, `{"l":[{},]}`, `{"s":"a`, `{"f":1.}`, `{"i":1`, `{"i":123456789012345678,"f":-0.000000000000001}`,
	} {
		f.Add([]byte(seed))
	}
	plan, binding := compile(f)
	renderer, err := render.New(binding, true, nil)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		record = bytes.TrimSpace(record)
		if !bytes.HasPrefix(record, []byte("{")) || bytes.Contains(record, []byte("NaN")) ||
			bytes.Contains(record, []byte("Infinity")) ||
			len(record) > 256 {
			return
		}
		d := plan.NewDecoder()
		load := func(text []byte) bool {
			end, err := d.Record(text, 0)
			if tree, syntax := jsontree.Parse(text); errors.Is(err, decode.ErrRepeated) && syntax == nil {
				d.Reset()
				text = tree.Append(nil)
				end, err = d.Record(text, 0)
			}
			d.EndRow(&decode.Envelope{})
			return err == nil && end == len(text)
		}
		want, err := parse(record)
		// The sample sets the guesses of the next name, so that both ways to a field are taken.
		if !load([]byte(sample)) || load(record) != (err == nil && utf8.Valid(record)) {
			t.Fatalf("%q: encoding/json says %v, and the decoder disagrees", record, err)
		}
		if err != nil || !utf8.Valid(record) {
			return
		}
		// The renderer reads some of the decoder's columns.
		batch := *d.Batch
		batch.Vectors = nil
		for _, leaf := range renderer.Shape.Leaves {
			batch.Vectors = append(batch.Vectors, d.Batch.Vectors[plan.Shape.Leaf(leaf.ID).First])
		}
		rows := renderer.Rows(&batch)
		var text []byte
		for range batch.Rows {
			text = rows.AppendRecord(nil)
		}
		if got, err := parse(text); err != nil || !reflect.DeepEqual(meaning(got), meaning(want)) {
			t.Fatalf("%s came back as %s (%v)", record, text, err)
		}
	})
}

// BenchmarkRecord compares decoding into columns with encoding/json's decoding into a map alone.
func BenchmarkRecord(b *testing.B) {
	plan, _ := compile(b)
	record, d := []byte(sample), plan.NewDecoder()
	b.Run("decoder", func(b *testing.B) {
		b.SetBytes(int64(len(record)))
		for b.Loop() {
			if _, err := d.Record(record, 0); err != nil {
				b.Fatal(err)
			}
			if d.EndRow(&decode.Envelope{}); d.Batch.Rows == 2000 {
				d.Reset()
			}
		}
	})
	b.Run("encoding-json", func(b *testing.B) {
		b.SetBytes(int64(len(record)))
		for b.Loop() {
			if err := json.Unmarshal(record, new(any)); err != nil {
				b.Fatal(err)
			}
		}
	})
}
