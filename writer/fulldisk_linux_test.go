package writer_test

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"syscall"
	"testing"

	sim "github.com/singerlake/singerlake/internal/testkit/simulation"
)

// withFilesUpTo fails each write past a size. That holds for the whole process, so its tests must not run in parallel.
func withFilesUpTo(t *testing.T, size uint64, run func()) {
	t.Helper()
	var usual syscall.Rlimit
	sim.Check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	sim.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: usual.Max}))
	defer func() { sim.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }()
	run()
}

func TestFullDiskLeavesTheTableIntact(t *testing.T) {
	lake, lines, random := sim.Local(t), []string{keyed}, rand.New(rand.NewPCG(1, 1))
	lake.Load(defaults, keyed, record(1, "old"))
	for id := range 150_000 {
		lines = append(lines, record(id, strconv.FormatUint(random.Uint64(), 36)))
	}
	withFilesUpTo(t, 1<<20, func() {
		_, states, err := lake.Try(defaults, sim.Input(append(lines, sim.State(1))...))
		if !errors.Is(err, syscall.EFBIG) || len(states) > 0 {
			t.Fatalf("printed %v, error %v", states, err)
		}
	})
	lake.Expect("s", row(1, "old"))
	lake.ExpectTidy("s")
}

func TestAShelfThatRunsOutOfRoomLosesNoRow(t *testing.T) {
	lake := sim.Local(t)
	rows, lines := kilobyteRows(20_000)
	withFilesUpTo(t, 8<<20, func() { // room for the first piles, and for only some of the next
		warnings := warningsOf(lake, tightAndScattered, append([]string{plain}, lines...)...)
		if strings.Count(warnings, "set TMPDIR") != 1 {
			t.Errorf("want one warning that names TMPDIR, got %q", warnings)
		}
	})
	lake.Expect("s", rows...)
}
