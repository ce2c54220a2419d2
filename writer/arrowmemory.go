package writer

import (
	"sync"

	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
)

// leastReused is the size from which Go aligns memory as Arrow wants it.
const leastReused = 64 << 10

// reusingAllocator gives the memory of released record batches to later ones. Left to the
// collector, they would double the heap. It does not zero them: the IPC reader fills what it takes.
type reusingAllocator struct{ freed sync.Pool }

func (a *reusingAllocator) Allocate(size int) []byte {
	if size < leastReused {
		return arrowmemory.DefaultAllocator.Allocate(size)
	}
	if b, ok := a.freed.Get().(*[]byte); ok && size <= cap(*b) && cap(*b) <= 2*size {
		return (*b)[:size]
	}
	return make([]byte, size, size+size/16)
}

func (a *reusingAllocator) Reallocate(size int, b []byte) []byte {
	grown := a.Allocate(size)
	copy(grown, b)
	return grown
}

func (a *reusingAllocator) Free(b []byte) {
	if cap(b) >= leastReused {
		a.freed.Put(&b)
	}
}
