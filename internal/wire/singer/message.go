// Package singer is Singer's wire protocol: messages as JSON lines, and the metadata keys that carry
// them in Arrow streams. It splits and recognises RECORD lines, and leaves their contents to package decode.
package singer

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/singerlake/singerlake/internal/wire/jsonscan"
	"github.com/singerlake/singerlake/internal/wire/scalar"
)

// The types of message.
const (
	Record          = "RECORD"
	Schema          = "SCHEMA"
	State           = "STATE"
	ActivateVersion = "ACTIVATE_VERSION"
	Batch           = "BATCH"
)

// Keys of an Arrow schema's metadata. docs/bulk-formats.md describes them.
const (
	KeyStream   = "singer:stream"
	KeySchema   = "singer:schema"
	KeyKeys     = "singer:key_properties"
	KeyVersion  = "singer:version"
	KeyActivate = "singer:activate_version"
	KeyState    = "singer:state"
)

// KeyRole, in an Arrow field's metadata, says that the field is not a plain property.
const (
	KeyRole           = "singer:role"
	RoleJSON          = "json"
	RoleRecord        = "record"
	RoleTimeExtracted = "time_extracted"
)

// IsRecord reports whether a line says that it is a RECORD. It reads no further than it must,
// and does not validate.
func IsRecord(line []byte) bool {
	const spaced, compact, last = `{"type": "RECORD"`, `{"type":"RECORD"`, `, "type": "RECORD"}`
	if len(line) > len(last) && (string(line[:len(spaced)]) == spaced || string(line[:len(compact)]) == compact ||
		string(line[len(line)-len(last):]) == last || bytes.HasSuffix(line, []byte(`,"type":"RECORD"}`))) {
		return true
	}
	for name, value := range jsonscan.Members(line) {
		if name != nil && string(jsonscan.Unquote(name)) == "type" {
			return TypeOf(value) == Record
		}
	}
	return false
}

// UsualStream returns the stream of a RECORD line that begins with its type, a stream with a plain name, and its
// record. For any other line it returns nil.
func UsualStream(line []byte) []byte {
	for _, usual := range [...][2]string{
		{`{"type": "RECORD", "stream": "`, `", "record":`}, {`{"type":"RECORD","stream":"`, `","record":`},
	} {
		if start := len(usual[0]); len(line) > start && string(line[:start]) == usual[0] {
			if end := jsonscan.Plain(line, start); bytes.HasPrefix(line[end:], []byte(usual[1])) {
				return line[start:end]
			}
		}
	}
	return nil
}

// TypeOf returns the type that a valid JSON value names, in upper case, or "".
func TypeOf(value []byte) string {
	if string(value) == `"RECORD"` {
		return Record
	}
	if value[0] != '"' {
		return ""
	}
	return strings.ToUpper(strings.TrimSpace(string(jsonscan.Unquote(value))))
}

// Message is a message other than a RECORD. Its slices point into its line.
type Message struct {
	Type, Stream string
	// Value, Version and Manifest are JSON, or nil if absent.
	Value, Version, Manifest []byte

	hasStream bool
}

// Parse reads a line. After an error, Stream is set if the line got that far.
func Parse(line []byte) (m Message, err error) {
	for name, value := range jsonscan.Members(line) {
		if name == nil {
			break
		}
		switch string(jsonscan.Unquote(name)) {
		case "type":
			m.Type = TypeOf(value)
		case "stream":
			m.hasStream = value[0] == '"'
			if m.hasStream {
				m.Stream = string(jsonscan.Unquote(value))
			}
		case "value":
			m.Value = value
		case "version":
			m.Version = value
		case "manifest":
			m.Manifest = value
		}
	}
	if bytes.Equal(line, []byte("[")) || bytes.HasPrefix(line, []byte("[{")) {
		return m, errors.New("it begins a JSON array; give one message on each line, as `jq -c '.[]'` prints them")
	}
	if err := jsonscan.Check(line, 2); err != nil {
		return m, err
	}
	switch m.Type {
	case "":
		return m, errors.New(
			`it is not a Singer message, as it has no "type"; each line must be a SCHEMA, RECORD or STATE object`,
		)
	case Schema, ActivateVersion, Batch:
		if !m.hasStream {
			return m, fmt.Errorf(`the %s has no "stream"; have the tap name it`, m.Type)
		}
	}
	return m, nil
}

// ParseVersion reads a table version from JSON. ok is false for null.
func ParseVersion(value []byte) (version int64, ok bool, err error) {
	if value == nil || string(value) == "null" {
		return 0, false, nil
	}
	version, fit := scalar.Long(bytes.Trim(value, `"`))
	if fit != scalar.Exact {
		return 0, false, errors.New(`"version" must be a 64-bit integer`)
	}
	return version, true, nil
}

// IsEmptyState reports whether a STATE's value would wipe a runner's bookmarks.
func IsEmptyState(value []byte) bool {
	if len(value) > 0 && (value[0] == '{' || value[0] == '[') {
		return jsonscan.Space(value, 1) == len(value)-1
	}
	return len(value) == 0 || string(value) == "null" || string(value) == `""`
}

// CurrentlySyncing returns the stream that a STATE's value says the tap is in the middle of, or "".
// It is a tap_stream_id, which may differ from the stream's name. If it is not a string, its JSON is returned.
func CurrentlySyncing(state []byte) (id string) {
	for name, value := range jsonscan.Members(state) {
		switch {
		case name == nil || string(jsonscan.Unquote(name)) != "currently_syncing":
		case IsEmptyState(value) || string(value) == "false":
			id = ""
		case value[0] == '"':
			id = string(jsonscan.Unquote(value))
		default:
			id = string(value)
		}
	}
	return id
}

// AppendState appends a STATE message, without a line break.
func AppendState(dst, value []byte) []byte {
	return append(append(append(dst, `{"type":"STATE","value":`...), value...), '}')
}

// AppendActivate appends an ACTIVATE_VERSION message, without a line break.
func AppendActivate(dst []byte, stream string, version []byte) []byte {
	dst = jsonscan.AppendQuoted(append(dst, `{"type":"ACTIVATE_VERSION","stream":`...), []byte(stream))
	return append(append(append(dst, `,"version":`...), version...), '}')
}

// InferredKeyword is true in the JSON Schema of a property that Singerlake has added to a SCHEMA from its values.
const InferredKeyword = "x-singer.inferred"
