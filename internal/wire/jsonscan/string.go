package jsonscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// Special sets the high bit of each byte in a word that is a quote, a backslash, a control character
// or not ASCII. The subtraction may also flag bytes after the first such one, so only the lowest flag counts.
func Special(w uint64) uint64 {
	return (w | (w - ones*0x20) | ((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)) & highs
}

// Plain returns the offset of the first quote, backslash, control or non-ASCII byte from i on.
func Plain(b []byte, i int) int {
	for ; i+8 <= len(b); i += 8 {
		if hits := Special(binary.LittleEndian.Uint64(b[i : i+8])); hits != 0 {
			return i + bits.TrailingZeros64(hits)>>3
		}
	}
	for ; i < len(b); i++ {
		if c := b[i]; c < 0x20 || c >= 0x80 || c == '"' || c == '\\' {
			break
		}
	}
	return i
}

// AppendPlain appends the bytes that Plain passes over. It copies whole words as it checks them,
// so it may write to any of dst's spare capacity.
func AppendPlain(dst, b []byte, i int) (out []byte, end int) {
	n := len(dst)
	for ; i+8 <= len(b) && n+8 <= cap(dst); i, n = i+8, n+8 {
		w := binary.LittleEndian.Uint64(b[i : i+8])
		binary.LittleEndian.PutUint64(dst[n:n+8], w)
		if hits := Special(w); hits != 0 {
			plain := bits.TrailingZeros64(hits) >> 3
			return dst[:n+plain], i + plain
		}
	}
	end = Plain(b, i)
	return append(dst[:n], b[i:end]...), end
}

// multibyte passes over a run of valid non-ASCII characters.
func multibyte(b []byte, i int) int {
	for i < len(b) && b[i] >= 0x80 {
		// The common two- and three-byte forms need no table.
		if i+4 <= len(b) {
			w := binary.LittleEndian.Uint32(b[i:])
			if w&0xC0E0 == 0x80C0 && w&0x1E != 0 {
				i += 2
				continue
			}
			if w&0xC0C0F0 == 0x8080E0 && w&0x200F != 0 && w&0x200F != 0x200D {
				i += 3
				continue
			}
		}
		_, size := utf8.DecodeRune(b[i:])
		if size == 1 {
			return ^i
		}
		i += size
	}
	return i
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// hex4 reads the digits of a \u escape, or returns a negative number.
func hex4(b []byte, i int) rune {
	if i+4 > len(b) {
		return -1
	}
	return rune(hexValue[b[i]])<<12 | rune(hexValue[b[i+1]])<<8 | rune(hexValue[b[i+2]])<<4 | rune(hexValue[b[i+3]])
}

var hexValue = func() (table [256]int8) {
	for c := range table {
		table[c] = -1
	}
	for n := range int8(16) {
		table["0123456789abcdef"[n]], table["0123456789ABCDEF"[n]] = n, n
	}
	return table
}()

// StringEnd passes over a string. i is the offset after its opening quote.
func StringEnd(b []byte, i int) int {
	for {
		i = Plain(b, i)
		switch c := At(b, i); {
		case c == '"':
			return i + 1
		case c >= 0x80:
			if i = multibyte(b, i); i < 0 {
				return i
			}
		case c != '\\':
			return ^i
		case unescaped[At(b, i+1)] != 0:
			i += 2
		case At(b, i+1) == 'u' && hex4(b, i+2) >= 0:
			i += 6
		default:
			return ^(i + 1)
		}
	}
}

// AppendString appends the text of a string. i is the offset after its opening quote.
// Half a surrogate pair has no UTF-8 form: it becomes U+FFFD, and lossy is set.
func AppendString(dst, b []byte, i int) (out []byte, end int, lossy bool) {
	for ; ; dst, i = AppendPlain(dst, b, i) {
		switch c := At(b, i); {
		case c == '"':
			return dst, i + 1, lossy
		case c >= 0x80:
			start := i
			if i = multibyte(b, i); i < 0 {
				return dst, i, lossy
			}
			dst = append(dst, b[start:i]...)
		case c < 0x20:
			return dst, ^i, lossy
		}
		for At(b, i) == '\\' {
			if c := unescaped[At(b, i+1)]; c != 0 {
				dst, i = append(dst, c), i+2
				continue
			}
			r := hex4(b, i+2)
			if r < 0 || b[i+1] != 'u' {
				return dst, ^(i + 1), lossy
			}
			if i += 6; utf16.IsSurrogate(r) {
				if r = utf16.DecodeRune(r, hex4(b, i+2)); r != utf8.RuneError && b[i] == '\\' && b[i+1] == 'u' {
					i += 6
				} else {
					r, lossy = utf8.RuneError, true
				}
			}
			dst = utf8.AppendRune(dst, r)
		}
	}
}

// Unquote returns the text of a valid string. It may share memory with quoted.
func Unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _, _ := AppendString(nil, quoted, 1)
	return text
}

// AppendQuoted appends text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for start, i := 0, 0; ; {
		if i = Plain(text, i); i == len(text) {
			return append(append(dst, text[start:]...), '"')
		}
		if text[i] >= 0x80 {
			if i = multibyte(text, i); i >= 0 {
				continue
			}
			i = ^i
		}
		dst = append(dst, text[start:i]...)
		switch c := text[i]; {
		case c >= 0x80:
			dst = utf8.AppendRune(dst, utf8.RuneError)
		case c >= 0x20:
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, '\\', 'n')
		default:
			dst = append(dst, '\\', 'u', '0', '0', '0'+c>>4, "0123456789abcdef"[c&15])
		}
		i++
		start = i
	}
}
