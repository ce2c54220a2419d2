package writer_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	sim "github.com/singerlake/singerlake/internal/testkit/simulation"
	"github.com/singerlake/singerlake/writer"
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

func TestAFaultInsideAnObjectLeavesNoMarkOnOtherRecords(t *testing.T) {
	nested := sim.Schema(
		"s",
		`"id":{"type":"integer"},"o":{"type":"object","properties":{"a":{"type":"integer"}}}`,
		"id",
	)
	lake := sim.Local(t)
	// The repeated property has both records decoded again, after the undeclared one has been noted.
	lake.Load(
		defaults,
		nested,
		sim.Record("s", `{"id":1,"o":{"a":1}}`),
		sim.Record("s", `{"id":2,"o":{"x":1,"a":1,"a":2}}`),
	)
	lake.Expect("s", `{"id":1,"o":{"a":1}}`, `{"id":2,"o":{"x":1,"a":2}}`)
}

func TestInterleavedStreamsGainColumns(t *testing.T) {
	lake := sim.Local(t)
	lines, want := interleaved(2, 1<<30)
	const wider = `{"id":9,"extra":true}`
	lines = slices.Insert(lines, len(lines)-50, `{"type":"RECORD","stream":"s3","record":`+wider+`}`)
	want["s3"] = append(want["s3"], wider)
	lake.Load(writer.Config{OnNewProperty: writer.AddNew}, lines...)
	for stream, rows := range want {
		lake.Expect(stream, rows...)
	}
	if _, found := lake.Table("s3").Schema().FindFieldByName("extra"); !found {
		t.Error("the table has no column for the new property")
	}
}

func TestARunOfInterleavedStreamsKeepsAllBeforeItsBadLine(t *testing.T) {
	lake := sim.Local(t)
	lines, want := interleaved(3, 1<<30)
	lines = append(lines, `{"type":"RECORD","stream":"s19","record":{"id":null}}`)
	for n := range 20 {
		lines = append(lines, fmt.Sprintf(`{"type":"RECORD","stream":"s%d","record":{"id":0,"name":"too late"}}`, n))
	}
	_, err := drive(t, lake, defaults, nil, lines...)
	expectError(t, err, fmt.Sprint("line ", len(lines)-20))
	for stream, rows := range want {
		lake.Expect(stream, rows...)
	}
}

func TestTheLastLinesOfABurstAreDecodedThoughTheTapFallsSilent(t *testing.T) {
	lines, _ := interleaved(4, 1<<30)
	r := start(t, sim.Local(t), writer.Config{CheckpointInterval: time.Hour})
	r.send(append(lines, `{"type":"RECORD","stream":"s0","record":{"id":null}}`)...)
	<-r.done
	expectError(t, r.err, fmt.Sprint("line ", len(lines)+1))
}
