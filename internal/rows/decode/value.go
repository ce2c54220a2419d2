package decode

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/singerlake/singerlake/internal/rows/column"
	"github.com/singerlake/singerlake/internal/wire/jsonscan"
	"github.com/singerlake/singerlake/internal/wire/scalar"
)

var powersOfTen = func() (powers [19]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 10 * powers[i-1]
	}
	return powers
}()

// value reads the value at i into a field. It takes the usual spelling of each type directly, and
// leaves all others to convert.
func (d *Decoder) value(f *field, b []byte, i int, rep byte, depth int) int {
	c := jsonscan.At(b, i)
	if c == 'n' && i+4 <= len(b) && string(b[i:i+4]) == "null" {
		d.null(f, rep)
		return i + 4
	}
	switch f.kind {
	case column.String:
		if c == '"' && !f.json {
			return d.text(f, b, i+1, rep)
		}
	case column.Long:
		if digits, decimals, negative, end := shortNumber(b, i); end > 0 && decimals == 0 {
			if negative {
				digits = -digits
			}
			d.word(f, rep, digits)
			return end
		}
	case column.Double:
		if digits, decimals, negative, end := shortNumber(b, i); end > 0 && digits < 1e15 {
			v := shortDouble(digits, decimals)
			if negative {
				v = -v
			}
			d.word(f, rep, math.Float64bits(v))
			return end
		}
	case column.Decimal:
		if end := d.decimal(f, b, i, rep); end > 0 {
			return end
		}
	case column.TimestampTz, column.Timestamp:
		if c == '"' {
			if micros, end := scalar.QuotedTimestamp(b, i+1); end > 0 {
				d.word(f, rep, uint64(micros))
				return end
			}
		}
	case column.Date:
		if c == '"' && i+12 <= len(b) && b[i+11] == '"' {
			if days, fit := scalar.Date(b[i+1 : i+11]); fit == scalar.Exact {
				v := d.level(f, rep)
				v.Data = binary.LittleEndian.AppendUint32(v.Data, uint32(days))
				return i + 12
			}
		}
	case column.Bool:
		if rest := b[min(i, len(b)):]; len(rest) >= 5 && (string(rest[:4]) == "true" || string(rest[:5]) == "false") {
			v, truth := d.level(f, rep), c>>4&1 // 't' has that bit and 'f' has not
			v.Data = append(v.Data, truth)
			return i + 5 - int(truth)
		}
	case column.Struct:
		if c == '{' {
			return d.object(f, b, i, rep, depth)
		}
	case column.List:
		if c == '[' {
			return d.array(f, b, i, rep, depth)
		}
	}
	end := jsonscan.Skip(b, i, depth)
	if end >= 0 && f.kind != markKind {
		if f.inferred {
			d.reviewInferred(f, b[i:end])
		}
		d.convert(f, b[i:end], rep)
	}
	return end
}

func (d *Decoder) word(f *field, rep byte, word uint64) {
	v := d.level(f, rep)
	v.Data = binary.LittleEndian.AppendUint64(v.Data, word)
}

// text reads a string. i is the offset after its opening quote.
func (d *Decoder) text(f *field, b []byte, i int, rep byte) int {
	v := d.level(f, rep)
	start := len(v.Data)
	data, end := jsonscan.AppendPlain(append(v.Data, 0, 0, 0, 0), b, i)
	if jsonscan.At(b, end) == '"' {
		end++
	} else {
		var lossy bool
		if data, end, lossy = jsonscan.AppendString(data, b, end); lossy {
			d.fit = max(d.fit, scalar.Rounded)
		}
	}
	binary.LittleEndian.PutUint32(data[start:], uint32(len(data)-start-4))
	v.Data = data
	return end
}

// shortDouble takes up to 15 digits. A double holds those exactly, so dividing them rounds only once, and correctly.
func shortDouble(digits uint64, decimals int) float64 {
	return float64(int64(digits)) / float64(int64(powersOfTen[decimals]))
}

// leadingDigits reads the digits, 7 at most, with which a word begins, without a branch for each.
func leadingDigits(word uint64) (number uint64, count int) {
	word ^= 0x3030303030303030
	top := bits.TrailingZeros64((word+0x7676767676767676|word)&0x8080808080808080 | 1<<63) // of the first other byte
	pairs := word << 8 << (^top & 63) * (1 + 10<<8) >> 8 & 0x00FF00FF00FF00FF
	return pairs * (1 + 100<<16) >> 16 & 0x0000FFFF0000FFFF * (1 + 10_000<<32) >> 32, top >> 3 & 7
}

// moreDigits reads a run of digits and appends them to a number: 12 and "34" give 1234.
func moreDigits(number uint64, b []byte, i int) (_ uint64, end int) {
	if i+8 <= len(b) {
		digits, count := leadingDigits(binary.LittleEndian.Uint64(b[i:]))
		number, i = number*powersOfTen[count]+digits, i+count
	}
	for ; uint(i) < uint(len(b)) && b[i]-'0' <= 9; i++ {
		number = number*10 + uint64(b[i]-'0')
	}
	return number, i
}

// shortNumber reads a JSON number of at most 18 digits and no exponent. For any other text end is 0.
func shortNumber(b []byte, i int) (digits uint64, decimals int, negative bool, end int) {
	if negative = jsonscan.At(b, i) == '-'; negative {
		i++
	}
	digits, end = moreDigits(0, b, i)
	count := end - i
	if count == 0 || b[i] == '0' && count > 1 {
		return 0, 0, false, 0
	}
	if jsonscan.At(b, end) == '.' {
		digits, end = moreDigits(digits, b, end+1)
		if decimals = end - i - count - 1; decimals == 0 {
			return 0, 0, false, 0
		}
	}
	if count+decimals > 18 || jsonscan.At(b, end)|0x20 == 'e' {
		return 0, 0, false, 0
	}
	return digits, decimals, negative, end
}

// decimal reads a short number, quoted or not, that needs no rounding. Otherwise it returns 0.
func (d *Decoder) decimal(f *field, b []byte, i int, rep byte) int {
	quoted := jsonscan.At(b, i) == '"'
	if quoted {
		i++
	}
	digits, decimals, negative, end := shortNumber(b, i)
	shift := f.node.Scale - decimals
	if end == 0 || shift < 0 || shift >= len(powersOfTen) || !f.hasRoomForShortNumbers() ||
		quoted && jsonscan.At(b, end) != '"' {
		return 0
	}
	high, low := bits.Mul64(digits, powersOfTen[shift])
	if negative {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		high = -high - borrow
	}
	v := d.level(f, rep)
	v.Data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(v.Data, high), low)
	if quoted {
		end++
	}
	return end
}
