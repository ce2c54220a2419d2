//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

const fragmentedRows = `0,"0" 1,"1" 2,"2" 3,"3" 4,"4" 5,"5" 6,"5"`

// fragment leaves six small files in table t, five of them with a deleted row.
func fragment(lake *Lake) {
	lake.t.Helper()
	for run := range 6 {
		lake.With(`{"auto_compact": false}`).Load(keyed, put(run, fmt.Sprint(run)), put(run+1, fmt.Sprint(run)))
	}
}

func TestCompaction(t *testing.T) {
	onEveryCatalog(t, func(t *testing.T, lake *Lake) {
		fragment(lake)
		bookmark := lake.Tap("").Bookmark
		lake.CLI("compact", "--dry-run")
		before := lake.Read("t")
		equal(t, "files after a dry run", len(before.Files), 6)

		lake.CLI("compact")
		after := lake.Expect(fragmentedRows)
		equal(t, "data and delete files", [2]int{len(after.Files), after.Deletes()}, [2]int{1, 0})
		equal(t, "rows", marshal(t, after.Rows), marshal(t, before.Rows))
		equal(t, "records in the tap", len(lake.Tap(bookmark).Records), 0)

		lake.Load(keyed, put(6, "later"))
		lake.Expect(strings.Replace(fragmentedRows, `6,"5"`, `6,"later"`, 1))
	})
}

func TestExpiry(t *testing.T) {
	onEveryCatalog(t, func(t *testing.T, lake *Lake) {
		fragment(lake)
		lake.CLI("compact")
		lake.CLI("expire")
		equal(t, "snapshots within the default retention", len(lake.Read("t").Snapshots), 7)

		lake.CLI("expire", "--older-than", "0s")
		table := lake.Expect(fragmentedRows)
		equal(t, "snapshots", len(table.Snapshots), 1)
		equal(t, "Parquet files in storage", len(lake.StoredParquet(table)), 1)
	})
}

func TestRollback(t *testing.T) {
	onEveryCatalog(t, func(t *testing.T, lake *Lake) {
		storedState := func() string { return strings.Join(strings.Fields(lake.CLI("state").Stdout), "") + "\n" }
		lake.Load(keyed, put(1, "good"), state(1))
		good := lake.Read("t").Snapshots[0].ID
		lake.Load(keyed, put(1, "bad"), put(2, "bad"), state(2))
		bookmark := lake.Tap("").Bookmark
		equal(t, "state", storedState(), printed(2))

		lake.CLI("rollback", "t", "--to", fmt.Sprint(good))
		lake.Expect(`1,"good"`)
		equal(t, "restored state", storedState(), printed(1))
		replay := lake.Tap(bookmark)
		equal(t, "messages", replay.Outline, "SCHEMA RECORD ACTIVATE_VERSION")
		equal(t, "records", replay.Records.Show("id", "v"), `1,"good"`)

		lake.Load(keyed, put(1, "again"), put(3, "again"), state(3))
		lake.Expect(`1,"again" 3,"again"`)
	})
}

func TestForget(t *testing.T) {
	onEveryCatalog(t, func(t *testing.T, lake *Lake) {
		const person = "ada@example.com"
		lake.Load(keyed, put(1, "her old address"), put(2, "b"))
		lake.Load(keyed, put(1, person), put(3, "c"))
		tainted := lake.StoredParquet(lake.Read("t"))

		lake.CLI("forget", "t", "--where", "v="+person, "--yes")
		table := lake.Expect(`2,"b" 3,"c"`)
		equal(t, "the value is in the metadata", strings.Contains(marshal(t, table), person), false)
		remaining := strings.Join(lake.StoredParquet(table), "\n")
		for _, file := range tainted {
			equal(t, file+" remains", strings.Contains(remaining, file), false)
		}
		equal(t, "replay", lake.Tap("").Records.ShowSorted("id"), "2 3")
	})
}
