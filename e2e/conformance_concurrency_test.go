//go:build e2e

package e2e

import (
	"strings"
	"syscall"
	"testing"
)

func TestTrinoCommitsDuringALoad(t *testing.T) {
	on(t, func(t *testing.T, lake *Lake) {
		target := lake.Start()
		target.Checkpoint(1, keyed, put(1, "a"), put(2, "a"), put(3, "a"))
		lake.SQL("DELETE FROM t WHERE id = 2")
		target.Checkpoint(2, put(1, "b"), put(4, "b"))
		lake.Expect(`1,"b" 3,"a" 4,"b"`)

		lake.SQL("ALTER TABLE t EXECUTE optimize")
		lake.SQL("ALTER TABLE t EXECUTE expire_snapshots(retention_threshold => '0s')")
		target.Checkpoint(3, put(3, "c"), put(2, "c"))
		target.Finish()
		lake.Expect(`1,"b" 2,"c" 3,"c" 4,"b"`)
	}, glue, rest)
}

func TestSecondTargetStopsTheFirst(t *testing.T) {
	onEveryCatalog(t, func(t *testing.T, lake *Lake) {
		lake = lake.With(`{"lock": false}`)
		first := lake.Start()
		first.Checkpoint(1, keyed, put(1, "first"))
		lake.Load(keyed, put(1, "second"))

		first.Send(put(1, "stale"), state(2))
		out := first.Wait()
		equal(t, "exit status", out.Code, 1)
		equal(t, "stdout", out.Stdout, "")
		lake.Expect(`1,"second"`)
	})
}

// The REST catalog's bucket has no place for a lock.
func TestLock(t *testing.T) {
	on(t, func(t *testing.T, lake *Lake) {
		impatient := lake.With(`{"lock_timeout": "1s"}`)
		other := []string{inStream("other", keyed), inStream("other", put(1, "b"))}
		holder := lake.Start()
		holder.Checkpoint(1, keyed, put(1, "a"))

		contains(t, "the error", impatient.LoadFails(other...).Stderr, "lock")
		impatient.With(`{"tap_name": "another"}`).Load(inStream("third", keyed), inStream("third", put(1, "c")))

		holder.Finish()
		impatient.Load(other...)
		equal(t, "rows", lake.Read("other").Rows.Show("v"), `"b"`)
	}, sqlite, glue)
}

func TestSIGTERMStopsCleanly(t *testing.T) {
	onEveryCatalog(t, func(t *testing.T, lake *Lake) {
		target := lake.Start()
		target.Checkpoint(1, keyed, put(1, "a"))
		out := target.Signal(syscall.SIGTERM)
		equal(t, "exit status after this log:\n"+out.Stderr, out.Code, 0)
		lake.Expect(`1,"a"`)

		// This would give up if the lock had been left behind.
		lake.With(`{"lock_timeout": "1s"}`).Load(keyed, put(2, "b"))
		lake.Expect(`1,"a" 2,"b"`)
	})
}

func TestSIGTERMAbandonsAnOverwrite(t *testing.T) {
	onEveryCatalog(t, func(t *testing.T, lake *Lake) {
		lake.Load(keyless, put(1, "a"))
		target := lake.With(`{"load_method": "overwrite"}`).Start()
		// More than a pipe holds, so the target is reading by the time that Send returns.
		target.Send(keyless, put(2, "partial"), state(1), strings.Repeat(" ", 8<<20))
		out := target.Signal(syscall.SIGTERM)
		equal(t, "the signal was handled", out.Code >= 0, true)
		equal(t, "stdout", out.Stdout, "")
		lake.Expect(`1,"a"`)
	})
}
