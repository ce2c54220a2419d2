package decode

import (
	"errors"
	"fmt"

	"github.com/singerlake/singerlake/internal/rows/column"
	"github.com/singerlake/singerlake/internal/rows/infer"
	"github.com/singerlake/singerlake/internal/rows/scrub"
	"github.com/singerlake/singerlake/internal/rows/slip"
	"github.com/singerlake/singerlake/internal/wire/jsonscan"
	"github.com/singerlake/singerlake/internal/wire/scalar"
	"github.com/singerlake/singerlake/schema"
)

// ErrRepeated says that a record gives a property twice. The first value is already in the
// columns, so the caller starts the batch again with records that give each property once.
var ErrRepeated = errors.New("a property is given twice")

// maxCountedNames limits the names in Decoder.Rescued. A tap that uses ids as property names would
// otherwise make it grow without end.
const maxCountedNames = 200

// Decoder fills one batch. It is for one goroutine. After any error the batch's columns may be
// uneven, and it must be Reset.
type Decoder struct {
	Plan  *Plan
	Batch *column.Batch
	// Rescued counts the rescued values of the batch by source name.
	Rescued map[string]int64
	// Deletes counts the batch's records that mark a delete.
	Deletes int
	Missing Missing
	// Sightings is filled under ReportUndeclared.
	Sightings []infer.Sighting

	row          int // the index in the batch of the row that is being read
	mark         mark
	vectors      []column.Vector
	state        []fieldState
	objects      uint64     // counts those that were read, so that each has a number of its own
	current      uint64     // the number of the object that guessedMembers reads
	members      int        // how many of that object's have been read
	fit          scalar.Fit // the worst fit so far within the current top-level property
	err          error
	rescued      []byte // the current row's _sdc_rescued, without its closing brace
	ownTime      int64  // the record's own _sdc_extracted_at
	hasTime      bool
	lacksKeyPart bool // the current row has no value for some part of the key
	blanks       []blankCell
	scratch      []byte
	scrubber     *scrub.Scrubber
	scrubbed     []byte
	watcher      *slip.Watcher
}

// NewDecoder returns a decoder with an empty batch.
func (p *Plan) NewDecoder() *Decoder {
	d := &Decoder{Plan: p, Batch: column.NewBatch(p.Shape), state: make([]fieldState, p.count)}
	d.vectors, d.Missing.width = d.Batch.Vectors, int64(len(p.Shape.Fields))
	if d.prepare(p.root); scrub.Changes(p.options.Rules) {
		d.scrubber = scrub.New(p.options.Rules, p.options.HashKey)
	}
	if len(p.options.Watched) > 0 {
		d.watcher = slip.NewWatcher(p.options.Watched)
	}
	return d
}

// TakeWatched returns the properties that matched or nearly matched Options.Watched since the last call.
func (d *Decoder) TakeWatched() []slip.Path {
	if d.watcher == nil {
		return nil
	}
	found := d.watcher.Found
	d.watcher.Found = nil
	return found
}

// Reset empties the batch.
func (d *Decoder) Reset() {
	d.Batch.Reset()
	d.Missing.reset()
	d.Rescued, d.Sightings, d.Deletes, d.err = nil, nil, 0, nil
	d.blanks, d.fit = d.blanks[:0], scalar.Exact
}

// Record reads the JSON object at offset i and returns the offset after it. EndRow must follow.
func (d *Decoder) Record(b []byte, i int) (int, error) {
	if jsonscan.At(b, i) != '{' {
		return 0, errors.New(`"record" must be a JSON object`)
	}
	d.row, d.rescued, d.hasTime, d.lacksKeyPart, d.mark = d.Batch.Rows, d.rescued[:0], false, false, mark{}
	end := 0
	if d.scrubber == nil {
		end = d.object(d.Plan.root, b, i, 0, -1)
	} else if end = jsonscan.Skip(b, i, -1); end >= 0 {
		d.scrubbed = d.scrubber.Record(d.scrubbed[:0], b[i:end])
		d.object(d.Plan.root, d.scrubbed, 0, 0, -1)
	}
	if d.err != nil {
		return 0, d.err
	}
	if end < 0 {
		return 0, jsonscan.Explain(b, end)
	}
	if d.watcher != nil {
		d.watcher.Record(b[i:end])
	}
	if d.lacksKeyPart && d.keyIsNull(d.row) {
		return 0, d.Plan.nullKey()
	}
	if len(d.blanks) > 0 {
		if _, err := d.settleBlanks(func(int) bool { return d.mark.deleted }); err != nil {
			return 0, err
		}
	}
	return end, nil
}

// settle rescues a top-level value that did not fit its column exactly, or sets the error that it
// causes. It reports whether the load goes on.
func (d *Decoder) settle(f *field, original []byte) bool {
	fit := d.fit
	d.fit = scalar.Exact
	switch {
	case f.isKey:
		d.err = d.Plan.inexactKey(f)
	case fit == scalar.Invalid && d.Plan.options.Fail:
		d.err = fmt.Errorf(
			"the value of %q does not fit its %s column; correct the tap's schema, "+
				"give it another type under streams.columns, or set on_invalid_value: rescue",
			f.source,
			f.node.Type.Type(),
		)
	default:
		d.rescue(f.source, original)
	}
	return d.err == nil
}

func (d *Decoder) addOriginal(source string, original []byte) {
	if len(d.rescued) == 0 {
		d.rescued = append(d.rescued, '{')
	} else {
		d.rescued = append(d.rescued, ',')
	}
	d.rescued = append(append(jsonscan.AppendQuoted(d.rescued, []byte(source)), ':'), original...)
}

func (d *Decoder) rescue(source string, original []byte) {
	d.addOriginal(source, original)
	if d.Rescued == nil {
		d.Rescued = map[string]int64{}
	}
	CountRescued(d.Rescued, source, 1)
}

// CountRescued adds to a property's count. Once there are too many names, new ones share the count "(others)".
func CountRescued(counts map[string]int64, source string, n int64) {
	if len(counts) >= maxCountedNames && counts[source] == 0 {
		source = "(others)"
	}
	counts[source] += n
}

// noteSpecial takes what a top-level value says of the whole row, if anything. exact is false if _sdc_deleted_at
// cannot hold all of it.
func (d *Decoder) noteSpecial(source string, value []byte) (exact bool) {
	if d.Plan.marksDeletes(source) {
		return d.noteMark(value)
	}
	if source == schema.ExtractedAt && value[0] == '"' {
		var fit scalar.Fit
		d.ownTime, fit = scalar.Timestamp(jsonscan.Unquote(value))
		d.hasTime = fit != scalar.Invalid
	}
	return true
}

// level appends one entry's levels to a leaf.
func (d *Decoder) level(f *field, rep byte) *column.Vector {
	v := &d.vectors[f.leaf]
	if v.Def = append(v.Def, f.def); f.repeated {
		v.Rep = append(v.Rep, rep)
	}
	return v
}

// absent appends an entry with the definition level def, and no value, to each leaf of a field.
func (d *Decoder) absent(f *field, def, rep byte) {
	if f.kind < column.Struct {
		v := &d.vectors[f.leaf]
		if v.Def = append(v.Def, def); f.repeated {
			v.Rep = append(v.Rep, rep)
		}
		return
	}
	for i := f.leaf; i < f.node.End; i++ {
		v := &d.vectors[i]
		if v.Def = append(v.Def, def); d.Plan.Shape.Leaves[i].Rep > 0 {
			v.Rep = append(v.Rep, rep)
		}
	}
}

// null appends a null for a field.
func (d *Decoder) null(f *field, rep byte) { d.noValue(f, rep, givenAsNull) }
