package iceberg

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"strings"
)

// StoredState is a STATE value that every table of its checkpoint has committed. Only the table
// that commits last records it.
type StoredState struct {
	// Value is text, as a STATE may have a bare NaN. It is empty if a rollback went back to before any.
	Value string `json:"value"`
	// At is when it was recorded, in microseconds.
	At int64 `json:"at"`
	// RolledBackTo is set by a rollback: the time of the snapshot that it restored.
	RolledBackTo int64 `json:"rolled_back_to,omitempty"`
}

// NewestState picks the STATE from which a tap can resume without missing rows in any table.
func NewestState(states []StoredState) (newest StoredState) {
	var loaded StoredState
	for _, state := range states {
		if state.RolledBackTo == 0 && state.At > loaded.At {
			loaded = state
		}
	}
	newest = loaded
	for _, state := range states {
		// Of the rollbacks since that load, the one that went back furthest decides.
		if state.RolledBackTo != 0 && state.At > loaded.At && (newest.RolledBackTo == 0 || state.RolledBackTo < newest.RolledBackTo) {
			newest = state
		}
	}
	return newest
}

const (
	packedPrefix = "gzip:"
	packAbove    = 512
)

// packState shrinks a large STATE, as every snapshot has a copy.
func packState(state []byte) string {
	if len(state) <= packAbove {
		return string(state)
	}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, _ = zipper.Write(state) // a bytes.Buffer takes everything
	_ = zipper.Close()
	return packedPrefix + base64.StdEncoding.EncodeToString(packed.Bytes())
}

func unpackState(text string) ([]byte, error) {
	packed, ok := strings.CutPrefix(text, packedPrefix)
	if !ok {
		return []byte(text), nil
	}
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unzipped)
}
