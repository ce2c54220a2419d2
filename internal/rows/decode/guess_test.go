package decode_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/singerlake/singerlake/internal/rows/decode"
	"github.com/singerlake/singerlake/schema"
)

// outcome is all that a decoder makes of one record, as text. The spaces let it guess even the last member.
func outcome(d *decode.Decoder, record string, spaces int) string {
	d.Reset()
	end, err := d.Record([]byte(record+strings.Repeat(" ", spaces)), 0)
	if err != nil {
		return "refused"
	}
	d.EndRow(&decode.Envelope{})
	return fmt.Sprintf("ends at %d with %x, and rescued %v", end, d.Batch.Vectors, d.Rescued)
}

// expectNoEffect holds a decoder that has learnt from other records against a new one, which FuzzRecord holds against
// encoding/json.
func expectNoEffect(t *testing.T, plan *decode.Plan, practised *decode.Decoder, before, record string) {
	t.Helper()
	const spaces = 64
	outcome(practised, before, spaces)
	want := outcome(plan.NewDecoder(), record, 0)
	for _, after := range []string{before, "itself"} {
		if got := outcome(practised, record, spaces); got != want {
			t.Fatalf("%s after %s:\n got %s\nwant %s", record, after, got, want)
		}
	}
}

// practise gives a decoder's vectors the room that it needs to follow a guess.
func practise(plan *decode.Plan) *decode.Decoder {
	d := plan.NewDecoder()
	for range 100 {
		_, _ = d.Record([]byte(`{"a property with a rather long name": 1, `+sample[1:]), 0)
	}
	return d
}

func TestGuessesChangeNoValue(t *testing.T) {
	plan, _ := compile(t)
	d := practise(plan)
	values := strings.Fields(`null nul nullx true false truex fals 0 7 00 01 -1 - 1234567 12345678 9223372036854775808
		0.5 00.5 1. .5 1.5.5 1.50 1.005 -1.5 1e3 1.5e3 1.5E+3 1234567.1234567 12345678.5 1.12345678 9999999.9999999 NaN
		"" "a" "1" "1.5" "a\"b" "\\" "é" "\u00e9" "\ud83d" "\x" "a [1] {} {"i":1} "2026-01-17T23:53:22Z" "2026-02-30T00:00:00Z"
		"2026-01-17T23:53:22.1234567+02:00" "2026-01-17"`)
	values = append(values, "", " 1", "1 ", "\"\t\"", "\"\xff\"")
	for size := range 40 {
		values = append(values, `"`+strings.Repeat("x", size)+`"`, `"`+strings.Repeat("x", size)+`\n"`)
	}
	for _, form := range []string{
		`{"i": %s}`, `{"f":%s}`, `{"d": %s, "i": 1}`, `{"s": %s, "i": 1}`, `{ "i" : 1 , "b" : %s }`, `{"at": %s}`, `{"any": %s}`,
		`{"extra": 1, "i": %s}`, `{"o": {"i": %s}}`, `{"a property with a rather long name": %s}`,
		`{"l": [{"n": 1}, {"n": %s}, {}]}`,
	} {
		for _, value := range values {
			expectNoEffect(t, plan, d, fmt.Sprintf(form, "null"), fmt.Sprintf(form, value))
		}
	}
}

func TestGuessesMissNoKeyAndNoDelete(t *testing.T) {
	const keyed = `{"type": "SCHEMA", "stream": "t", "key_properties": %s, "schema": {"properties": {
		"i": {"type": "integer"}, "s": {"type": "string"}, "f": {"type": "number"},
		"_sdc_deleted_at": {"type": "string", "format": "date-time"}}}}`
	records := []string{`{}`, `{"i": 1, "s": "a"}`, `{"i": 1, "s": "a", "_sdc_deleted_at": null}`}
	for _, i := range []string{"1", "null", "1.5"} {
		for _, s := range []string{`"a"`, "null"} {
			for _, mark := range []string{"null", `"2026-01-17T23:53:22Z"`} {
				records = append(
					records,
					fmt.Sprintf(`{"i": %s, "s": %s, "f": 0.5, "_sdc_deleted_at": %s}`, i, s, mark),
				)
			}
		}
	}
	for key, refusals := range map[string]int{`["i"]`: 9, `["i", "s"]`: 7} {
		plan, _ := compileMessage(t, fmt.Sprintf(keyed, key), schema.Options{Keyed: true})
		d, refused := practise(plan), 0
		for _, record := range records {
			if expectNoEffect(t, plan, d, records[3], record); outcome(d, record, 64) == "refused" {
				refused++
			}
		}
		if refused != refusals {
			t.Errorf("under the key %s, %d records are refused, want %d", key, refused, refusals)
		}
	}
}

func FuzzGuesses(f *testing.F) {
	f.Add(sample, sample)
	for _, pair := range [][2]string{
		{`{"i": 1, "f": 2}`, `{"i": 1, "f": 2, "i": 3}`}, {`{"f": 2, "i": 1}`, `{"i": 1, "f": 2, "i": 3}`},
		{`{"i": 1}`, `{"extra": 1{"i": 1}`}, {`{"extra": 1, "i": 1}`, `{, "i": 1}`}, {`{"i": 1, "f": 2}`, `{"i": 1, "f":  2,}`},
		{`{"a property with a rather long name": 1}`, `{"a property with a rather long game": 1}`},
	} {
		f.Add(pair[0], pair[1])
	}
	plan, _ := compile(f)
	d := practise(plan)
	f.Fuzz(func(t *testing.T, before, record string) {
		expectNoEffect(t, plan, d, before, record)
	})
}
