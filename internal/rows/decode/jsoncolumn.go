package decode

import (
	"bytes"
	"iter"

	"github.com/singerlake/singerlake/internal/rows/column"
	"github.com/singerlake/singerlake/internal/wire/jsonscan"
	"github.com/singerlake/singerlake/internal/wire/scalar"
)

// Spelling is a set of the ways in which a JSON column has been given objects.
type Spelling uint8

// The ways. A column that gets both most likely wants the type json_text.
const (
	AsObject Spelling = 1 << iota
	InString
)

// Spellings yields the dotted name of each JSON column that the decoder has given an object,
// and how those were spelled.
func (d *Decoder) Spellings() iter.Seq2[string, Spelling] {
	return func(yield func(string, Spelling) bool) {
		for _, f := range d.Plan.jsonFields {
			if spelling := d.state[f.number].spelling; spelling != 0 && !yield(f.name, spelling) {
				return
			}
		}
	}
}

// jsonText stores a value in a column of JSON.
func (d *Decoder) jsonText(f *field, value []byte, rep byte) {
	if s := &d.state[f.number]; value[0] == '{' {
		s.spelling |= AsObject
	} else if value[0] == '"' && value[1] == '{' && s.spelling&InString == 0 &&
		jsonscan.Check(jsonscan.Unquote(value), 0) == nil {
		s.spelling |= InString
	}
	if value[0] != '"' && (mentions(value, "NaN") || mentions(value, "Infinity")) {
		var replaced bool
		if d.scratch, replaced = appendFinite(d.scratch[:0], value); replaced {
			value, d.fit = d.scratch, max(d.fit, scalar.Rounded)
		}
		if value[0] == 'n' {
			d.noValue(f, rep, unfit)
			return
		}
	}
	v := d.level(f, rep)
	v.Data = column.AppendBytes(v.Data, value)
}

// mentions is bytes.Contains, which is slow on short texts, for a word whose first letter is rare.
func mentions(text []byte, word string) bool {
	first := bytes.IndexByte(text, word[0])
	return first >= 0 && bytes.Contains(text[first:], []byte(word))
}

// appendFinite appends a value with null in place of NaN and the infinities, which JSON does not have.
func appendFinite(dst, value []byte) (_ []byte, replaced bool) {
	for i := 0; i < len(value); {
		end := i + 1
		switch c := value[i]; {
		case c == 'N' || c == 'I' || c == '-' && jsonscan.At(value, end) == 'I':
			dst, i, replaced = append(dst, "null"...), jsonscan.Skip(value, i, 0), true
			continue
		case c == '"':
			end = jsonscan.StringEnd(value, end)
		}
		dst, i = append(dst, value[i:end]...), end
	}
	return dst, replaced
}
