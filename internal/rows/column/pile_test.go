package column_test

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"testing"

	ice "github.com/apache/iceberg-go"

	"github.com/singerlake/singerlake/internal/rows/column"
)

// randomRows returns rows of some longs and a list of strings, with nulls and empty lists.
func randomRows(rng *rand.Rand, longs, rows int) *column.Batch {
	fields := []ice.NestedField{
		{ID: 1, Name: "tags", Type: &ice.ListType{ElementID: 2, Element: ice.PrimitiveTypes.String}},
	}
	for i := range longs {
		fields = append(fields, ice.NestedField{ID: 3 + i, Type: ice.PrimitiveTypes.Int64})
	}
	shape, _ := column.NewShape(fields)
	b := column.NewBatch(shape)
	for tags := &b.Vectors[0]; b.Rows < rows; b.Rows++ {
		count := rng.IntN(3)
		if count == 0 {
			tags.Def, tags.Rep = append(tags.Def, byte(rng.IntN(2))), append(tags.Rep, 0)
		}
		for i := range count {
			tags.AddBytes(shape.Leaves[0], bytes.Repeat([]byte{byte(b.Rows)}, rng.IntN(1<<rng.IntN(9))))
			tags.Rep = append(tags.Rep, byte(i))
		}
		for i := 1; i <= longs; i++ {
			if rng.IntN(4) == 0 {
				b.Vectors[i].AddNull()
			} else {
				b.Vectors[i].AddLong(shape.Leaves[i], rng.Int64())
			}
		}
	}
	return b
}

// dealOut divides a batch's rows among some destinations, and returns the runs and the place of each one's batch.
func dealOut(rng *rand.Rand, b *column.Batch, to []*column.Batch, longest int) (runs []column.Run, places []int) {
	for left := b.Rows; left > 0; {
		rows, place := 1+rng.IntN(min(left, longest)), rng.IntN(len(to))
		runs, places, left = append(runs, column.Run{Rows: rows, To: to[place]}), append(places, place), left-rows
	}
	return runs, places
}

func emptyBatches(shape *column.Shape, count int) (all []*column.Batch) {
	for range count {
		all = append(all, column.NewBatch(shape))
	}
	return all
}

// FuzzPile holds packing against Scatter, for piles that follow earlier rows or not, and wait on a shelf or not.
func FuzzPile(f *testing.F) {
	for seed := range uint64(20) {
		f.Add(seed, uint16(seed*97), uint8(seed*seed))
	}
	f.Fuzz(func(t *testing.T, seed uint64, rows uint16, longest uint8) {
		rng := rand.New(rand.NewPCG(seed, 0))
		b := randomRows(rng, 1+int(seed%3), int(rows%4000))
		want, first, piles := emptyBatches(b.Shape, 3), emptyBatches(b.Shape, 3), make([]column.Pile, 3)
		want[0].Append(b)
		first[0].Append(b)
		runs, places := dealOut(rng, b, want, 1+int(longest))
		b.Scatter(runs)
		var packer column.Packer
		var shelf column.Shelf
		defer shelf.Clear()
		packer.Reset(b)
		for i, run := range runs {
			if piles[places[i]].Add(packer.Next(run.Rows)); seed%2 == 1 && rng.IntN(5) == 0 {
				if err := shelf.Put(&piles[places[i]]); err != nil {
					t.Fatal(err)
				}
			}
		}
		for i := range piles {
			err := piles[i].Lend(first[i], func(got *column.Batch) error {
				// In copies, nil and empty are alike.
				gotCopy, wantCopy := column.NewBatch(b.Shape), column.NewBatch(b.Shape)
				gotCopy.Append(got)
				if wantCopy.Append(want[i]); !reflect.DeepEqual(gotCopy, wantCopy) {
					t.Errorf("pile %d has other rows than were put on it", i)
				}
				return nil
			})
			if err != nil || piles[i].Used+piles[i].Shelved+piles[i].Held != 0 {
				t.Errorf("pile %d is not empty (%v)", i, err)
			}
		}
	})
}

// BenchmarkPile deals single rows out to a thousand destinations, and ends with each one's rows as a batch.
func BenchmarkPile(b *testing.B) {
	const destinations, rounds = 1000, 100
	rng := rand.New(rand.NewPCG(1, 0))
	rows := randomRows(rng, 20, 2500)
	runs, places := dealOut(rng, rows, make([]*column.Batch, destinations), 1)
	b.Run("scatter", func(b *testing.B) {
		for b.Loop() {
			to := emptyBatches(rows.Shape, destinations)
			for i, place := range places {
				runs[i].To = to[place]
			}
			for range rounds {
				rows.Scatter(runs)
			}
		}
	})
	b.Run("pile", func(b *testing.B) {
		var packer column.Packer
		for b.Loop() {
			piles := make([]column.Pile, destinations)
			for range rounds {
				packer.Reset(rows)
				for _, place := range places {
					piles[place].Add(packer.Next(1))
				}
			}
			for i := range piles {
				_ = piles[i].Lend(column.NewBatch(rows.Shape), func(*column.Batch) error { return nil })
			}
		}
	})
}
