//go:build e2e

package e2e

import "testing"

func TestSyncFromRESTToGlue(t *testing.T) {
	on(t, func(t *testing.T, source *Lake) {
		mirror := newLake(t, glue, source.namespace)
		source.Load(keyed, put(1, "a"), put(2, "a"))
		source.CLI("sync", "--to", mirror.Config())
		equal(t, "location", mirror.Expect(`1,"a" 2,"a"`).Location, source.Read("t").Location)

		source.Load(schema(idAndValue+`, "w": `+integer, "id"), record(`"id": 2, "v": "b", "w": 7`))
		source.CLI("sync", "--to", mirror.Config(), "--dry-run")
		mirror.Expect(`1,"a" 2,"a"`)
		source.CLI("sync", "--to", mirror.Config())
		equal(t, "the new column", mirror.SQL("SELECT id, w FROM t").ShowSorted("id", "w"), "1,null 2,7")

		contains(t, "the error", mirror.LoadFails(keyed, put(3, "c")).Stderr, "mirror")
		mirror.Expect(`1,"a" 2,"b"`)
	}, rest)
}
