package singer

import (
	"bytes"
	"errors"
	"io"
	"sync"
)

const (
	// MaxLine is the longest line, in bytes.
	MaxLine = 64 << 20
	// ChunkSize is the memory of a usual chunk.
	ChunkSize = 1 << 20
)

// ErrLongLine says that a line is longer than MaxLine.
var ErrLongLine = errors.New("it is longer than the limit of 64 MiB; deselect or shorten the large property in the tap")

var chunkBuffers = sync.Pool{New: func() any { return new([ChunkSize]byte) }}

// Chunk is a run of whole lines.
type Chunk []byte

// Release lets the chunk's memory be reused.
func (c Chunk) Release() {
	if cap(c) == ChunkSize {
		chunkBuffers.Put((*[ChunkSize]byte)(c[:ChunkSize]))
	}
}

// Chunker cuts its input into chunks.
type Chunker struct {
	input  io.Reader
	buffer []byte // starts with the beginning of a line
	err    error
}

// NewChunker returns a Chunker that reads from input.
func NewChunker(input io.Reader) *Chunker { return &Chunker{input: input} }

// Next returns the next lines as soon as at least one is complete, or io.EOF. The last line needs no line break.
func (c *Chunker) Next() (Chunk, error) {
	for c.err == nil {
		if len(c.buffer) == cap(c.buffer) {
			c.buffer = newBuffer(c.buffer)
		}
		old := len(c.buffer)
		var n int
		n, c.err = c.input.Read(c.buffer[old:min(cap(c.buffer), old+ChunkSize)])
		c.buffer = c.buffer[:old+n]
		fresh := c.buffer[old:]
		if first := bytes.IndexByte(fresh, '\n'); first >= 0 && old+first <= MaxLine+len("\r") {
			end := old + bytes.LastIndexByte(fresh, '\n') + 1
			chunk := c.buffer[:end]
			if end < ChunkSize/16 { // a small chunk is copied out, so that it does not keep a whole buffer in use
				chunk = bytes.Clone(chunk)
				c.buffer = append(c.buffer[:0], c.buffer[end:]...)
			} else {
				c.buffer = newBuffer(c.buffer[end:])
			}
			return chunk, nil
		} else if len(c.buffer) > MaxLine+len("\r") {
			c.err = ErrLongLine
		}
	}
	if last := c.buffer; len(last) > 0 && errors.Is(c.err, io.EOF) {
		c.buffer = nil
		return last, nil
	}
	return nil, c.err
}

// newBuffer returns a buffer that starts with a line's beginning and has room for more.
func newBuffer(start []byte) []byte {
	if len(start) < ChunkSize {
		return append(chunkBuffers.Get().(*[ChunkSize]byte)[:0], start...)
	}
	return append(make([]byte, 0, min(2*len(start), MaxLine+ChunkSize)), start...)
}

// NextLine returns the first line of text without its break, and the rest. Blank space and a byte
// order mark are trimmed, as files that were joined have one before each.
func NextLine(text []byte) (line, rest []byte) {
	line = text
	if end := bytes.IndexByte(text, '\n'); end >= 0 {
		line, rest = text[:end], text[end+1:]
	}
	if len(line) > 1 && line[0] == '{' && line[len(line)-1] == '}' {
		return line, rest
	}
	return bytes.Trim(bytes.TrimPrefix(line, []byte("\xEF\xBB\xBF")), " \t\r"), rest
}
