package keyindex

import "math/bits"

// sieve is a bloom filter of hashes, with the bits of each in one word. It takes a sixth of the memory of a hash table,
// so it tells far sooner that a hash is absent. About one in two hundred passes by mistake.
type sieve []uint64

func newSieve(hashes int) sieve {
	s := make(sieve, hashes/4+1)
	clear(s) // fresh memory that is read before it is written costs two page faults
	return s
}

func (s sieve) place(hash uint64) (word *uint64, mask uint64) {
	at, _ := bits.Mul64(hash, uint64(len(s)))
	return &s[at], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
}

// add reports whether the hash passed already.
func (s sieve) add(hash uint64) bool {
	word, mask := s.place(hash)
	before := *word
	*word |= mask
	return before&mask == mask
}

func (s sieve) passes(hash uint64) bool {
	word, mask := s.place(hash)
	return *word&mask == mask
}
