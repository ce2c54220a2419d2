// Package scratch makes the temporary files that take what does not fit in memory.
package scratch

import "os"

// File is a temporary file in TMPDIR.
type File struct{ *os.File }

// New makes an empty file. Where an open file can lose its name, not even a killed program leaves it behind.
func New() (*File, error) {
	file, err := os.CreateTemp("", "singerlake-*")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name())
	return &File{file}, nil
}

// Discard closes and removes the file. It accepts nil.
func (f *File) Discard() {
	if f != nil {
		_ = f.Close() // nothing in it is needed any more
		_ = os.Remove(f.Name())
	}
}
