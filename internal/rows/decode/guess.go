package decode

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/singerlake/singerlake/internal/rows/column"
	"github.com/singerlake/singerlake/internal/wire/jsonscan"
	"github.com/singerlake/singerlake/internal/wire/scalar"
)

// A tap sends properties in one order and with the same spaces. So the decoder remembers the text that led from one
// value to the next, and compares it a word at a time. That is much quicker than to read a name and look it up.

// fieldState is what one decoder keeps of a field.
type fieldState struct {
	// These repeat what the field says, so that guessedMembers finds all it needs in one place.
	vector          *column.Vector
	kind            column.Kind
	def, scale      byte
	repeated        bool
	nullable        bool
	spelling        Spelling // for a column of JSON
	seen            uint64   // the number of the last object that had the field; see Decoder.objects
	next            guess    // what followed the field there
	field           *field
	first, resuming *guess // for a struct: what began its last object, and what followed an undeclared property
}

// guess is a member that is likely to come next.
type guess struct {
	state *fieldState
	// The member's lead is its text from the brace or the last value up to its own value, such as `, "id": `.
	// size is its length. words has its first bytes, where masks has ones, and rest any others.
	size         int
	words, masks [leadBytes / 8]uint64
	rest         []byte
}

const (
	leadBytes = 24
	// guessedMembers looks at valueBytes of each value, and may write as many and a length.
	valueBytes = 32
	roomBytes  = 4 + valueBytes
)

var leadMasks = func() (all [leadBytes + 1][leadBytes / 8]uint64) {
	for size := range all {
		for at := range size {
			all[size][at/8] |= 0xFF << (at % 8 * 8)
		}
	}
	return all
}()

// noRoom stands for the vector of a field that only Decoder.value can read. guessedMembers stops at a vector that is
// full, so it needs no other test for those.
var noRoom column.Vector

// prepare fills in the state of a field and of those below it.
func (d *Decoder) prepare(f *field) {
	s := &d.state[f.number]
	s.field, s.vector = f, &noRoom
	if f.kind < column.Struct && !f.special && !f.json && (f.kind != column.Decimal || f.hasRoomForShortNumbers()) {
		s.vector, s.kind, s.def, s.scale = &d.vectors[f.leaf], f.kind, f.def, byte(f.node.Scale)
		s.repeated, s.nullable = f.repeated, !f.required && !f.defaulted && !f.isKey
	}
	if f.kind == column.Struct {
		s.first, s.resuming = new(guess), new(guess)
	}
	for _, child := range f.children {
		d.prepare(child)
	}
}

// learn takes a member whose lead is b[i:end]. It ignores one that lies too near the end of b to be guessed.
func (g *guess) learn(s *fieldState, b []byte, i, end int) {
	if end+valueBytes > len(b) {
		return
	}
	head := min(end-i, leadBytes)
	g.state, g.size, g.masks, g.rest = s, end-i, leadMasks[head], append(g.rest[:0], b[i+head:end]...)
	for n := range g.words {
		g.words[n] = binary.LittleEndian.Uint64(b[i+8*n:])
	}
}

// guessedMembers reads an object's members from offset i on, for as long as each is the guessed one and has a short
// value in its usual spelling. It returns the guess and the offset at which it stopped. If the guess was right there,
// and only the value is left to read, it returns that member's state and the offset of its value.
//
// It is one function because calls would take a third of its time. All that it reads, Decoder.value could read too.
func (d *Decoder) guessedMembers(g *guess, b []byte, i int, rep byte) (_ *guess, at int, unread *fieldState) {
	le := binary.LittleEndian
	for b = b[:len(b):len(b)]; g.state != nil && uint(i+g.size+valueBytes) <= uint(len(b)); {
		lead, s := (*[leadBytes]byte)(b[i:i+leadBytes]), g.state
		if (le.Uint64(lead[:])^g.words[0])&g.masks[0]|(le.Uint64(lead[8:])^g.words[1])&g.masks[1]|
			(le.Uint64(lead[16:])^g.words[2])&g.masks[2] != 0 ||
			g.size > leadBytes && !bytes.HasPrefix(b[i+leadBytes:], g.rest) {
			break
		}
		i += g.size
		v, text := s.vector, (*[valueBytes]byte)(b[i:i+valueBytes])
		word, def, end := le.Uint64(text[:]), s.def, len(v.Data)
		if s.seen == d.current || end+roomBytes > cap(v.Data) {
			return g, i, s
		}
		switch out := (*[roomBytes]byte)(v.Data[end : end+roomBytes]); {
		case uint32(word) == nullWord && s.nullable:
			def, i = def-1, i+len("null")
		case s.kind == column.String && byte(word) == '"':
			size := 0
			for ; size < valueBytes-8; size += 8 {
				word := le.Uint64(text[1+size:])
				le.PutUint64(out[4+size:], word)
				if hits := jsonscan.Special(word); hits != 0 {
					size += bits.TrailingZeros64(hits) >> 3
					break
				}
			}
			if text[1+size] == '"' {
				le.PutUint32(out[:], uint32(size))
				i, end = i+size+2, end+4+size
				break
			}
			data, after, lossy := jsonscan.AppendString(v.Data[:end+4+size], b, i+1+size)
			if after < 0 || lossy {
				return g, i, s
			}
			le.PutUint32(data[end:], uint32(len(data)-end-4))
			v.Data, i, end = data, after, len(data)
		case s.kind == column.Long:
			number, count := leadingDigits(word)
			if c := text[count]; count == 0 || byte(word) == '0' && count > 1 || c != ',' && c != '}' {
				return g, i, s
			}
			le.PutUint64(out[:], number)
			i, end = i+count, end+8
		case s.kind == column.Double || s.kind == column.Decimal:
			number, count := leadingDigits(word)
			fraction, decimals := leadingDigits(le.Uint64(text[1+count:]))
			if c := text[1+count+decimals]; count == 0 || byte(word) == '0' && count > 1 || text[count] != '.' ||
				decimals == 0 || c != ',' && c != '}' {
				return g, i, s
			}
			if number = number*powersOfTen[decimals] + fraction; s.kind == column.Double {
				le.PutUint64(out[:], math.Float64bits(shortDouble(number, decimals)))
				end += 8
			} else if shift := uint(int(s.scale) - decimals); shift < uint(len(powersOfTen)) {
				high, low := bits.Mul64(number, powersOfTen[shift])
				binary.BigEndian.PutUint64(out[:], high)
				binary.BigEndian.PutUint64(out[8:], low)
				end += 16
			} else {
				return g, i, s
			}
			i += count + 1 + decimals
		case s.kind == column.TimestampTz && byte(word) == '"':
			micros, after := scalar.QuotedTimestamp(b, i+1)
			if after == 0 {
				return g, i, s
			}
			le.PutUint64(out[:], uint64(micros))
			i, end = after, end+8
		case s.kind == column.Bool && uint32(word) == trueWord:
			out[0], i, end = 1, i+len("true"), end+1
		case s.kind == column.Bool && word<<24>>24 == falseWord:
			out[0], i, end = 0, i+len("false"), end+1
		default:
			return g, i, s
		}
		v.Data, s.seen, g = v.Data[:end], d.current, &s.next
		d.members++
		if v.Def = append(v.Def, def); s.repeated {
			v.Rep = append(v.Rep, rep)
		}
	}
	return g, i, nil
}

// JSON's literals, as they read in a word.
const (
	nullWord  = 'n' | 'u'<<8 | 'l'<<16 | 'l'<<24
	trueWord  = 't' | 'r'<<8 | 'u'<<16 | 'e'<<24
	falseWord = 'f' | 'a'<<8 | 'l'<<16 | 's'<<24 | 'e'<<32
)
