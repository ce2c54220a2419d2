package writer_test

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"syscall"
	"testing"

	sim "github.com/singerlake/singerlake/internal/testkit/simulation"
)

// The limit holds for the whole process, so this test must not run in parallel with others.
func TestFullDiskLeavesTheTableIntact(t *testing.T) {
	lake, lines, random := sim.Local(t), []string{keyed}, rand.New(rand.NewPCG(1, 1))
	lake.Load(defaults, keyed, record(1, "old"))
	for id := range 150_000 {
		lines = append(lines, record(id, strconv.FormatUint(random.Uint64(), 36)))
	}
	var usual syscall.Rlimit
	sim.Check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	sim.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: usual.Max}))
	_, states, err := lake.Try(defaults, sim.Input(append(lines, sim.State(1))...))
	sim.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	if !errors.Is(err, syscall.EFBIG) || len(states) > 0 {
		t.Fatalf("printed %v, error %v", states, err)
	}
	lake.Expect("s", row(1, "old"))
	lake.ExpectTidy("s")
}
