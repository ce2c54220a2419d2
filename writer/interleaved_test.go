package writer_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	sim "github.com/singerlake/singerlake/internal/testkit/simulation"
)

// interleaved returns the SCHEMA messages of 20 streams, records that update their keys at random, and each stream's
// last rows. Every so many records are spelled in another way than the rest.
func interleaved(seed uint64, unusual int) (lines []string, want map[string][]string) {
	const streams, keys = 20, 5
	rng, want := rand.New(rand.NewPCG(seed, 0)), map[string][]string{}
	for n := range streams {
		stream := fmt.Sprint("s", n)
		lines, want[stream] = append(lines, sim.Schema(stream, idAndName, "id")), make([]string, keys)
	}
	// Only the chunks after the first have no SCHEMA, and are decoded stream by stream.
	for n := range 30_000 {
		stream, id := fmt.Sprint("s", rng.IntN(streams)), rng.IntN(keys)
		want[stream][id] = row(id, fmt.Sprintf("%050d", n))
		form := `{"type":"RECORD","stream":%q,"record":%s}`
		if n%unusual == unusual-1 {
			form = []string{
				`{"type": "RECORD", "stream": %q, "record":  %s }`,
				`{"type":"RECORD","stream":"s0","record":%[2]s,"stream":%[1]q}`,
				`{"type":"RECORD","version":null,"stream":%q,"record":%s}`,
			}[rng.IntN(3)]
		}
		lines = append(lines, fmt.Sprintf(form, stream, want[stream][id]))
	}
	return lines, want
}

func TestInterleavedStreamsKeepTheOrderOfEach(t *testing.T) {
	for seed, unusual := range []int{1 << 30, 9973, 7} {
		lake := sim.Local(t)
		lines, want := interleaved(uint64(seed), unusual)
		lake.Load(defaults, lines...)
		for stream, rows := range want {
			lake.Expect(stream, rows...)
		}
	}
}

func TestInterleavedStreamsFailAtTheirFirstBadLine(t *testing.T) {
	lines, _ := interleaved(1, 1<<30)
	last := len(lines) - 1
	lines[last-200] = `{"type":"RECORD","stream":"s1","record":{"id":1}}`
	lines[last-100] = `{"type":"RECORD","stream":"s2","record":{"id":null}}`
	for n := range 20 { // whichever stream is decoded first has a later fault
		lines[last-n] = fmt.Sprintf(`{"type":"RECORD","stream":"s%d","record":{"id":null}}`, n)
	}
	_, _, err := sim.Local(t).Try(defaults, sim.Input(lines...))
	expectError(t, err, fmt.Sprint("line ", last-100+1), `"s2"`)
}
