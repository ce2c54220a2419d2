package iceberg_test

import (
	"bytes"
	"testing"

	"github.com/singerlake/singerlake/iceberg"
	sim "github.com/singerlake/singerlake/internal/testkit/simulation"
	"github.com/singerlake/singerlake/writer"
)

// Bounds and Nulls read fields of iceberg-go's that are no part of its interface, so an upgrade may move them.
func TestBoundsAndNullsAgreeWithIcebergGo(t *testing.T) {
	lake := sim.Local(t)
	lake.Load(writer.Config{},
		sim.Schema("s", `"id":{"type":"integer"},"name":{"type":"string"},"price":{"type":"number","multipleOf":0.01},`+
			`"unset":{"type":"integer"},"tags":{"type":"array","items":{"type":"string"}}`),
		sim.Record("s", `{"id":7,"name":"ada","price":-1.25,"tags":["a"]}`),
		sim.Record("s", `{"id":-3,"name":"","price":2}`),
		sim.Record("s", `{"id":5}`))
	table, file := lake.Table("s"), lake.Files("s").Data[0]
	shape, err := table.CopyShape(table.Schema().Fields())
	sim.Check(t, err)
	all := file.Metrics()
	for _, leaf := range shape.Leaves {
		lower, upper := file.Bounds(leaf)
		wantLower, wantUpper := iceberg.Bound(leaf, all.Lower), iceberg.Bound(leaf, all.Upper)
		if !bytes.Equal(lower, wantLower) || !bytes.Equal(upper, wantUpper) || (lower == nil) != (wantLower == nil) {
			t.Errorf("field %d: bounds %q to %q, want %q to %q", leaf.ID, lower, upper, wantLower, wantUpper)
		}
		wantNulls, wantKnown := all.Nulls[leaf.ID]
		if nulls, known := file.Nulls(leaf); nulls != wantNulls || known != wantKnown {
			t.Errorf("field %d: %d nulls (%t), want %d (%t)", leaf.ID, nulls, known, wantNulls, wantKnown)
		}
	}
	name := shape.ByName("name")
	lower, upper := file.Bounds(name)
	if nulls, _ := file.Nulls(name); lower == nil || len(lower) > 0 || string(upper) != "ada" || nulls != 1 {
		t.Errorf("name: bounds %q to %q, and %d nulls", lower, upper, nulls)
	}
}
