package writer_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/singerlake/singerlake/internal/testkit/awsfake"
	sim "github.com/singerlake/singerlake/internal/testkit/simulation"
	"github.com/singerlake/singerlake/writer"
)

func TestMain(m *testing.M) { awsfake.Main(m) }

const idAndName = `"id":{"type":"integer"},"name":{"type":"string"}`

var (
	plain, keyed = sim.Schema("s", idAndName), sim.Schema("s", idAndName, "id")
	defaults     = writer.Config{}
	eager        = writer.Config{CheckpointInterval: time.Millisecond}
)

func row(id int, name string) string    { return fmt.Sprintf(`{"id":%d,"name":%q}`, id, name) }
func record(id int, name string) string { return sim.Record("s", row(id, name)) }

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %.300v, want one with %q", err, part)
		}
	}
}

// running is a load whose tap is still going.
type running struct {
	tap    *io.PipeWriter
	states chan string
	stop   context.CancelFunc
	done   chan struct{}
	result writer.Result
	err    error
}

func start(t *testing.T, lake *sim.Lake, config writer.Config) *running {
	ctx, stop := context.WithCancel(t.Context())
	input, tap := io.Pipe()
	r := &running{tap: tap, states: make(chan string, 64), stop: stop, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		defer close(r.states)
		defer input.Close()
		r.result, r.err = writer.Load(ctx, lake.Catalog, input, r, config)
	}()
	t.Cleanup(func() { stop(); <-r.done })
	return r
}

func (r *running) Write(state []byte) (int, error) {
	r.states <- strings.TrimSpace(string(state))
	return len(state), nil
}

// send returns once the load has taken the lines in: the blank ones push them through its queue.
func (r *running) send(lines ...string) {
	for _, text := range []string{strings.Join(lines, "\n"), "", "", ""} {
		_, _ = io.WriteString(r.tap, text+"\n") // a load that has failed shows that in end
	}
}

func (r *running) end() error {
	r.tap.Close()
	<-r.done
	return r.err
}

func TestBadInputCommitsNothingAndNamesItsPlace(t *testing.T) {
	var wide []string
	for i := range 10_001 {
		wide = append(wide, fmt.Sprintf(`"c%d":{"type":"string"}`, i))
	}
	for name, c := range map[string]struct {
		line string
		want []string
	}{
		"not JSON":        {"INFO starting", []string{"JSON"}},
		"cut off":         {`{"type":"RECORD","stream":"s","record":{"id":`, []string{"ends too early"}},
		"CR alone":        {record(3, "a") + "\r" + record(4, "b"), []string{"line feed"}},
		"array":           {"[" + record(3, "a") + "]", []string{"JSON array"}},
		"no SCHEMA":       {sim.Record("other", "{}"), []string{`"other"`, "SCHEMA"}},
		"no properties":   {`{"type":"SCHEMA","stream":"t","schema":{}}`, []string{`"t"`, "properties"}},
		"missing key":     {sim.Record("s", `{"name":"x"}`), []string{`stream "s"`, `"id"`}},
		"null key":        {sim.Record("s", `{"id":null}`), []string{`stream "s"`, `"id"`}},
		"rounded key":     {sim.Record("s", `{"id":1.5}`), []string{`"id"`, "exactly"}},
		"invalid UTF-8":   {sim.Record("s", "{\"id\":3,\"name\":\"\xff\"}"), []string{"UTF-8"}},
		"changed key":     {sim.Schema("s", idAndName, "name"), []string{"key changed", "singerlake alter raw.s --key name"}},
		"retyped key":     {sim.Schema("s", `"id":{"type":"string"}`, "id"), []string{"type of the upsert key"}},
		"no version":      {`{"type":"ACTIVATE_VERSION","stream":"s"}`, []string{"version"}},
		"no BATCH file":   {batch("file:///no/such/batch"), []string{"/no/such/batch"}},
		"deep nesting":    {sim.Record("s", `{"id":3,"x":`+strings.Repeat("[", 200)+strings.Repeat("]", 200)+"}"), []string{"128"}},
		"too many fields": {sim.Schema("t", strings.Join(wide, ",")), []string{"10,000"}},
		"long line":       {record(3, strings.Repeat("x", 64<<20)), []string{"64 MiB"}},
	} {
		t.Run(name, func(t *testing.T) {
			lake := sim.Local(t)
			lake.Load(defaults, keyed, record(1, "old"))
			_, states, err := lake.Try(
				defaults,
				sim.Input(keyed, record(1, "new"), sim.State(1), c.line, record(2, "new")),
			)
			if expectError(t, err, append(c.want, "line 4")...); len(states) > 0 {
				t.Errorf("printed %v", states)
			}
			lake.Expect("s", row(1, "old"))
			lake.ExpectTidy("s")
		})
	}
}

func TestLenientInput(t *testing.T) {
	for name, line := range map[string]string{
		"blank lines and CRLF": "\r\n \r\n" + record(1, "a") + "\r",
		"byte order mark":      "\uFEFF" + record(1, "a"),
		"order and case":       `{"record":{"name":"a","id":1},"stream":"s","type":"record"}`,
		"unknown type":         `{"type":"METRIC"}` + "\n" + record(1, "a"),
		"repeated property":    sim.Record("s", `{"id":7,"name":"z","id":1,"name":"a"}`),
		"repeated record":      `{"type":"RECORD","stream":"s","record":{"id":7},"record":{"id":1,"name":"a"}}`,
		"one key, two forms":   sim.Record("s", `{"id":1.0,"name":"z"}`) + "\n" + record(1, "a"),
	} {
		t.Run(name, func(t *testing.T) {
			lake := sim.Local(t)
			lake.Load(defaults, keyed, line)
			lake.Expect("s", row(1, "a"))
		})
	}
}

func TestStateIsPrintedDigitForDigitAndNeverEmpty(t *testing.T) {
	const value = `{"n":12345678901234567.890}`
	_, states, err := sim.Local(t).
		Try(defaults, sim.Input(plain, sim.State(1), `{"type":"STATE","value":`+value+`}`, `{"type":"STATE","value":{}}`))
	if err != nil || !slices.Equal(states, []string{value}) {
		t.Fatalf("printed %v, %v", states, err)
	}
}

func TestStopCommitsWhatWasRead(t *testing.T) {
	for name, c := range map[string]struct {
		method writer.LoadMethod
		lines  []string
		state  string
		want   []string
	}{
		"append":    {writer.Upsert, []string{record(2, "new")}, `{"at":1}`, []string{row(1, "old"), row(2, "new")}},
		"overwrite": {writer.Overwrite, []string{record(2, "new")}, "", []string{row(1, "old")}},
		"version":   {writer.Upsert, []string{sim.Activate("s", 2), record(2, "new")}, `{"at":1}`, []string{row(1, "old"), row(2, "new")}},
		"version announced for each parent": {
			writer.Upsert, []string{sim.Activate("s", 2), record(2, "new"), sim.Activate("s", 2)}, `{"at":1}`, []string{row(1, "old"), row(2, "new")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			lake := sim.Local(t)
			lake.Load(defaults, plain, sim.Versioned("s", 1, row(1, "old")))
			r := start(t, lake, writer.Config{LoadMethod: c.method, HardDelete: true})
			r.send(slices.Concat([]string{plain}, c.lines, []string{sim.State(1)})...)
			r.stop()
			<-r.done
			if state := <-r.states; r.err != nil || !r.result.Stopped || state != c.state {
				t.Fatalf("printed %q, stopped %v, error %v", state, r.result.Stopped, r.err)
			}
			lake.Expect("s", c.want...)
			lake.ExpectTidy("s")
		})
	}
}

func TestSilentTapGetsItsCheckpoint(t *testing.T) {
	lake := sim.Local(t)
	r := start(t, lake, eager)
	r.send(plain, record(1, "a"), sim.State(1))
	if state := <-r.states; state != `{"at":1}` {
		t.Fatalf("printed %q", state)
	}
	lake.Expect("s", row(1, "a"))
}

func TestClosedStateWriter(t *testing.T) {
	lake := sim.Local(t)
	runner, states := io.Pipe()
	runner.Close()
	_, err := writer.Load(t.Context(), lake.Catalog, sim.Input(plain, record(1, "a"), sim.State(1)), states, defaults)
	if !errors.Is(err, io.ErrClosedPipe) {
		t.Fatalf("got %v", err)
	}
	lake.Expect("s", row(1, "a"))
}
