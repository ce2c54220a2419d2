package simulation

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/singerlake/singerlake/writer"
)

// source is a stream of the simulated tap, and the target's settings for it.
type source struct {
	name   string
	keys   []string
	method writer.LoadMethod
	// keepsMissing is on_missing_property: keep, and sequenced is sequence_by: rank.
	hardDelete, keepsMissing, sequenced bool
	// amountType is the JSON type of the property whose type changes, or "" while there is none.
	amountType string
}

func (s *source) schema() string {
	properties := `"serial":{"type":"integer"},"id":{"type":"integer"},"rank":{"type":["null","integer"]},` +
		`"region":{"type":["null","string"]},"country":{"type":["null","string"]},"email":{"type":["null","string"]},` +
		`"_sdc_deleted_at":{"type":["null","string"],"format":"date-time"}`
	if s.amountType != "" {
		properties += fmt.Sprintf(`,"amount":{"type":["null",%q]}`, s.amountType)
	}
	return Schema(s.name, properties, s.keys...)
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// script is the output of one run of the tap.
type script struct {
	lines []string
	marks []mark // the start, and each STATE
	// events has what the run does to each stream's table.
	events    map[*source][]event
	refreshes bool
}

// mark is a place that the tap can resume from.
type mark struct {
	line    int
	schemas []string
	events  map[*source]int // how many came before it
}

// write makes up a run of the tap.
func (w *world) write(version int) *script {
	run := &script{marks: []mark{{}}, events: map[*source][]event{}, refreshes: w.random.IntN(4) == 0}
	schemas, previous := map[string]string{}, map[*source]values{}
	emit := func(line string) { run.lines = append(run.lines, line) }
	happen := func(s *source, e event) { run.events[s] = append(run.events[s], e) }
	declare := func(s *source) {
		schemas[s.name], previous[s] = s.schema(), nil
		emit(s.schema())
	}
	state := func() {
		emit(State(len(run.marks)))
		m := mark{len(run.lines), slices.Sorted(maps.Values(schemas)), map[*source]int{}}
		for s, events := range run.events {
			m.events[s] = len(events)
		}
		run.marks = append(run.marks, m)
	}
	activates := map[*source]string{}
	for _, s := range w.sources {
		if declare(s); s.method == writer.Overwrite {
			happen(s, func(t *table) { t.rows = nil })
		}
		if activates[s] = pick(w.random, "", "", "before", "after"); activates[s] == "before" {
			emit(Activate(s.name, version))
		}
	}
	for range 1 + w.random.IntN(3) {
		for range 2 + w.random.IntN(8) {
			s := pick(w.random, w.sources...)
			if w.random.IntN(10) == 0 {
				s.amountType = pick(w.random, "", "integer", "number", "string", "boolean")
				declare(s)
			}
			r := w.newRecord(s, previous[s])
			if previous[s], r.refreshes = r.values, run.refreshes; activates[s] != "" {
				r.version = version
			}
			emit(r.message(s))
			happen(s, func(t *table) { t.put(r) })
		}
		state()
	}
	for _, s := range w.sources {
		if activates[s] == "after" {
			emit(Activate(s.name, version))
		}
	}
	state()
	for _, s := range w.sources { // these may wait for the end of input, and so for a run that resumes
		if activates[s] != "" {
			happen(s, activation(version))
		}
		if run.refreshes {
			happen(s, endRefresh)
		}
	}
	return run
}

// newRecord makes up a record. It may be partial, late, or a repeat of the one before.
func (w *world) newRecord(s *source, previous values) record {
	w.serial++
	r := record{
		values: values{
			"serial":  w.serial,
			"id":      w.random.IntN(4),
			"region":  pick[any](w.random, "north", "south", nil),
			"country": pick(w.random, "de", "fr"),
			"email":   fmt.Sprintf("p%d@x.example", w.random.IntN(5)),
			"rank":    1 + w.serial/4 + w.random.IntN(6),
		},
		deletes: len(s.keys) > 0 && w.random.IntN(5) == 0,
		at:      20 + w.serial/4*4 - pick(w.random, 0, 0, 0, 4, 16),
	}
	if s.amountType != "" {
		amounts := values{"integer": w.serial, "number": float64(w.serial) + 0.5, "string": "some", "boolean": true}
		r.values["amount"] = amounts[s.amountType]
	}
	onlyKey := r.deletes && w.random.IntN(2) == 0
	for _, name := range slices.Sorted(maps.Keys(r.values)) {
		switch luck := w.random.IntN(10); {
		case slices.Contains(s.keys, name), name == "serial" && !onlyKey:
		case onlyKey || luck < 2:
			delete(r.values, name)
		case luck == 2 && name != "id":
			r.values[name] = nil
		}
	}
	if previous != nil && w.random.IntN(6) == 0 {
		r.values = previous
	}
	return r
}

func (r record) message(s *source) string {
	stamp := epoch.Add(time.Duration(r.at) * time.Second)
	properties := maps.Clone(r.values)
	if r.deletes {
		properties["_sdc_deleted_at"] = stamp
	}
	message := values{"type": "RECORD", "stream": s.name, "record": properties, "time_extracted": stamp}
	if r.version != 0 {
		message["version"] = r.version
	}
	text, _ := json.Marshal(message) // plain values cannot fail
	return string(text)
}

// tap plays a script from a mark. If paced, it stops one line past each STATE until that is
// printed, so that a run has several checkpoints and they take in rows that no STATE covers.
type tap struct {
	pieces  []string
	paced   bool
	printed chan struct{}
	ended   chan struct{}
	last    string // the last STATE that was printed
	waits   bool
}

func (s *script) play(from int, paced bool) *tap {
	p := &tap{paced: paced, printed: make(chan struct{}, len(s.marks)+1), ended: make(chan struct{})}
	start, piece := s.marks[from].line, slices.Clone(s.marks[from].schemas)
	for _, m := range s.marks[from+1:] {
		if end := m.line + 1; end < len(s.lines)-1 && end > start {
			p.pieces = append(p.pieces, strings.Join(append(piece, s.lines[start:end]...), "\n")+"\n")
			piece, start = nil, end
		}
	}
	// Even a tap with nothing left to send ends with its STATE.
	p.pieces = append(p.pieces, strings.Join(append(piece, s.lines[min(start, len(s.lines)-1):]...), "\n")+"\n")
	return p
}

func (p *tap) Read(buffer []byte) (int, error) {
	if len(p.pieces) == 0 {
		return 0, io.EOF
	}
	if p.waits && p.paced {
		select {
		case <-p.printed:
		case <-p.ended:
		}
	}
	n := copy(buffer, p.pieces[0])
	if p.pieces[0], p.waits = p.pieces[0][n:], n == len(p.pieces[0]); p.waits {
		p.pieces = p.pieces[1:]
	}
	return n, nil
}

func (p *tap) Write(state []byte) (int, error) {
	p.last = string(state)
	p.printed <- struct{}{}
	return len(state), nil
}

// resumeFrom returns the mark of the last STATE that was printed, or else the given one.
func (p *tap) resumeFrom(t *testing.T, at int) int {
	if p.last != "" {
		_, err := fmt.Sscanf(p.last, `{"at":%d}`, &at)
		Check(t, err)
	}
	return at
}
