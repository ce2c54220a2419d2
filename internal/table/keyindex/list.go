package keyindex

import (
	"slices"
	"sync"

	"github.com/singerlake/singerlake/internal/rows/column"
)

const blockKeys = 1 << 14

// list holds keys in blocks of blockKeys. So it grows without copying, and the next checkpoint can use its memory.
type list struct {
	blocks         []*block
	length, hashed int
	full           int // the bytes held by all blocks but the last
}

type block struct {
	column.Keys
	hashes []uint64
}

var idleBlocks sync.Pool

func (l *list) hashAt(i int) uint64 { return l.blocks[uint(i)/blockKeys].hashes[uint(i)%blockKeys] }

// hash gives a hash to each key that has none yet.
func (l *list) hash() {
	for l.hashed < l.length {
		b := l.blocks[l.hashed/blockKeys]
		b.hashes = slices.Grow(b.hashes, cap(b.Ends)-len(b.hashes))
		for i := len(b.hashes); i < b.Len(); i++ {
			b.hashes, l.hashed = append(b.hashes, hashOf(b.At(i))), l.hashed+1
		}
	}
}

func (l *list) at(i int) []byte { return l.blocks[uint(i)/blockKeys].At(int(uint(i) % blockKeys)) }

func (l *list) add(keys *column.Keys) {
	for first := 0; first < keys.Len(); {
		if l.length%blockKeys == 0 {
			l.addBlock()
		}
		end := min(keys.Len(), first+blockKeys-l.length%blockKeys)
		l.blocks[len(l.blocks)-1].AppendRange(keys, first, end)
		l.length, first = l.length+end-first, end
	}
}

// addBlock lets the first block start small, as most streams have few keys.
func (l *list) addBlock() {
	next := new(block)
	if len(l.blocks) > 0 {
		size := len(l.blocks[len(l.blocks)-1].Data)
		if idle, ok := idleBlocks.Get().(*block); ok && cap(idle.Data) >= size && cap(idle.Data) <= 2*size {
			next = idle
		} else {
			next.Data, next.Ends = make([]byte, 0, size+size/32), make([]uint32, 0, blockKeys)
		}
	}
	l.full, l.blocks = l.held(), append(l.blocks, next)
}

func (l *list) held() int {
	if len(l.blocks) == 0 {
		return 0
	}
	last := l.blocks[len(l.blocks)-1]
	return l.full + cap(last.Data) + 4*cap(last.Ends)
}

func (l *list) release() {
	for _, b := range l.blocks[min(1, len(l.blocks)):] {
		b.Reset()
		b.hashes = b.hashes[:0]
		idleBlocks.Put(b)
	}
	*l = list{}
}
