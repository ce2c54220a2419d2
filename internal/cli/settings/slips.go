package settings

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/viper"

	"github.com/singerlake/singerlake/internal/rows/slip"
)

// decisiveKeys decide where data goes or what is protected. A slip in one is an error.
var decisiveKeys = []string{
	"warehouse", "default_target_schema", "streams", "pii_hash_key", "s3.endpoint",
	"catalog.type", "catalog.uri", "catalog.location", "catalog.glue_id", "catalog.region",
}

// unknownKeys returns the keys that are no setting.
func unknownKeys(v *viper.Viper) (unknown []string, err error) {
	names := definedNames()
	for _, key := range slices.Sorted(slices.Values(v.AllKeys())) {
		known := slices.ContainsFunc(names, func(name string) bool { return isWithin(key, name) })
		if known || v.Get(key) == nil || isWithin(key, streamMaps) {
			continue
		}
		// A value for tap only gets a warning, as files that had one before it was a setting must still work.
		at := slices.IndexFunc(names, func(name string) bool { return isWithin(name, key) })
		if at >= 0 && key != "tap" {
			example := strings.TrimPrefix(names[at], key+".")
			return nil, fmt.Errorf("the setting %s must be an object, with keys such as %s", key, example)
		}
		unknown = append(unknown, key)
	}
	return unknown, nil
}

func isWithin(key, outer string) bool { return key == outer || strings.HasPrefix(key, outer+".") }

func definedNames() (names []string) {
	for _, d := range Definitions {
		names = append(names, d.Name)
	}
	return names
}

// reviewUnknown refuses an unknown key that is nearly the name of a decisive setting in absent, which
// lists those that are not set. Any other unknown key gets a warning.
func (s *Settings) reviewUnknown(prefix, key string, known, absent []string) error {
	for _, name := range absent {
		if isSlipFor(key, name) {
			return fmt.Errorf("the setting %q is unknown, and %q is not set; "+
				"correct the name if that was meant, and otherwise remove it", prefix+key, prefix+name)
		}
	}
	distance := func(name string) int {
		inner := name[strings.LastIndexByte(name, '.')+1:]
		return min(levenshtein.ComputeDistance(key, name), 1+levenshtein.ComputeDistance(key, inner))
	}
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	warning := fmt.Sprintf("ignoring the unknown setting %q; the nearest known one is %q", prefix+key, prefix+nearest)
	s.Warnings = append(s.Warnings, warning)
	return nil
}

// isSlipFor reports whether a dotted key, or an object around it, is nearly a setting's name.
func isSlipFor(key, name string) bool {
	near := func(a, b string) bool { return slip.Near(a, b) || levenshtein.ComputeDistance(a, b) == 1 }
	steps := strings.Split(key, ".")
	for depth := range steps {
		if near(strings.Join(steps[:depth+1], "."), name) {
			return true
		}
	}
	// Other Singer targets call a namespace a schema.
	if name == "namespace" {
		return slices.ContainsFunc([]string{"schema", "target_schema", "default_target_schema", "database"},
			func(other string) bool { return near(key, other) })
	}
	// Other Iceberg tools put the warehouse inside the catalog, and name the catalog's type in one word.
	return name == "warehouse" && near(key, "catalog.warehouse") || name == "catalog.type" && near(key, "catalog")
}

var unusedKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?is)^\[(\d+)\]\.(?:columns\[(\d+)\]\.)?(.*)$`)
})

// reviewStreamKey is reviewUnknown for a key inside streams, given as "[0].Columns[1].key".
func (s *Settings) reviewStreamKey(unused string) error {
	match := unusedKey().FindStringSubmatch(unused)
	if match == nil {
		return s.reviewUnknown("streams", unused, StreamKeys, nil)
	}
	key := match[3]
	prefix := "streams" + strings.ToLower(strings.TrimSuffix(unused, key))
	entry, _ := strconv.Atoi(match[1]) // the decoder wrote these numbers
	stream := s.Writer.Streams[entry]
	known, given := StreamKeys, map[string]bool{
		"name": stream.Name != "", "table": stream.Table != "", "columns": len(stream.Columns) > 0,
		"namespace": stream.Namespace != "",
	}
	if match[2] != "" {
		at, _ := strconv.Atoi(match[2])
		column := stream.Columns[at]
		known, given = ColumnKeys, map[string]bool{"name": column.Name != "", "pii": column.PII != ""}
	}
	absent := slices.DeleteFunc(slices.Clone(known), func(name string) bool {
		isGiven, decisive := given[name]
		return isGiven || !decisive
	})
	return s.reviewUnknown(prefix, key, known, absent)
}

// streamMaps is the Meltano SDK's setting, with which users remove and mask personal data.
const streamMaps = "stream_maps"

var refusedStreamMaps = setter{Object, func(_ *Settings, value any) error {
	object, isObject := value.(map[string]any)
	list, isList := value.([]any)
	if isObject && len(object) == 0 || isList && len(list) == 0 || value == nil {
		return nil
	}
	return errors.New("it is not supported, so what it removes or masks would pass unchanged; " +
		"move it to a mapper plugin, or replace it with pii rules under streams")
}}
