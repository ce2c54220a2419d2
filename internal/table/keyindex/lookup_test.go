package keyindex_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	ice "github.com/apache/iceberg-go"

	"github.com/singerlake/singerlake/internal/rows/column"
	"github.com/singerlake/singerlake/internal/table/keyindex"
)

// textKeys returns a text key for each number, and the key's leaves.
func textKeys(t *testing.T, numbers []int) (*column.Keys, []*column.Node) {
	t.Helper()
	shape, err := column.NewShape([]ice.NestedField{{ID: 1, Name: "key", Type: ice.PrimitiveTypes.String}})
	if err != nil {
		t.Fatal(err)
	}
	batch, keys := column.NewBatch(shape), new(column.Keys)
	for _, n := range numbers {
		batch.Vectors[0].AddBytes(shape.Leaves[0], fmt.Append(nil, n))
	}
	batch.Rows = len(numbers)
	keys.Add(batch, shape.Leaves)
	return keys, shape.Leaves
}

func TestEveryRepeatIsFoundHoweverFewThereAre(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{2, 40, 50_000} {
		for _, repeats := range []int{0, 1, count / 2} {
			numbers := random.Perm(count)
			for range repeats {
				numbers[1+random.IntN(count-1)] = numbers[random.IntN(count/2)]
			}
			var got, want [][2]int
			last := map[int]int{}
			for i, n := range numbers {
				if earlier, seen := last[n]; seen {
					want = append(want, [2]int{earlier, i})
				}
				last[n] = i
			}
			keys, leaves := textKeys(t, numbers)
			index := keyindex.New(leaves)
			index.Add(keys)
			index.Resolve(func(earlier, later int) { got = append(got, [2]int{earlier, later}) })
			if !slices.Equal(got, want) {
				t.Errorf("%d keys: found %d repeats, want %d", count, len(got), len(want))
			}
			for i, n := range numbers {
				if found := index.Find(keys.At(i)); found != last[n] {
					t.Fatalf("%d keys: the last arrival of %d is %d, not %d", count, n, last[n], found)
				}
			}
			index.Release()
		}
	}
}

func TestCacheFindsTheRowsOfTheKeysThatArrived(t *testing.T) {
	const rows, arrivals, asked = 300_000, 20_000, 20 // a file of several runs, and more questions than passes
	random := rand.New(rand.NewPCG(3, 4))
	stored := random.Perm(rows)
	keys, leaves := textKeys(t, stored)
	var cache keyindex.Cache
	defer cache.Close()
	source := keyindex.NewSource("t", "a.parquet", rows, leaves)
	entry := cache.Begin(source)
	entry.AddKeys(0, keys)
	entry.End()
	for _, matching := range []int{0, 3, arrivals} {
		var numbers []int
		var want column.RowSet
		for i, row := range random.Perm(rows)[:arrivals] {
			if numbers = append(numbers, rows+i); i < matching {
				numbers[i] = stored[row]
				want.Add(int64(row))
			}
		}
		arrived, _ := textKeys(t, numbers)
		index := keyindex.New(leaves)
		index.Add(arrived)
		index.Resolve(func(_, _ int) { t.Error("a key repeats") })
		for range asked {
			// A hash table lets about one in a million pass by mistake.
			got, known := cache.Matches(source, index)
			if missed := want.Minus(got).Len(); !known || missed > 0 || got.Len() > want.Len()+5 {
				t.Fatalf("got %d rows for %d, and missed %d; known: %v", got.Len(), want.Len(), missed, known)
			}
		}
	}
}
