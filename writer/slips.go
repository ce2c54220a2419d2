package writer

import (
	"fmt"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/singerlake/singerlake/internal/rows/slip"
	"github.com/singerlake/singerlake/schema"
)

// A slip is a pii rule that matches nothing, but nearly matches a property that would be stored.
// What the rule names may still come later in the run, so at first it is only a doubt. A stream's
// rows stay in memory while it has one. If they must leave memory, the run ends.

// suspect is a pii rule that has matched nothing so far, and may be meant for a stream.
type suspect struct {
	columnRule
	// wrongStream is set if the rule's entry only nearly matches the stream.
	wrongStream bool
}

// doubt is a suspect, and the property that it may be meant for.
type doubt struct {
	suspect
	path slip.Path
	// stored is set if the table holds the property in the clear already, so that refusing protects little.
	stored bool
}

func (pr *piiReview) isCleared(c suspect) bool {
	if c.wrongStream {
		return pr.usage.matched[c.entry]
	}
	return pr.usage.met[c.columnRule]
}

// suspectsFor returns the rules that may be meant for a stream, and have matched nothing so far.
func (pr *piiReview) suspectsFor(s *stream) (suspects []suspect) {
	for i, entry := range pr.rules {
		wrongStream := !entry.pattern.MatchString(s.name)
		for _, r := range entry.rules {
			c := suspect{columnRule{i, r.Name}, wrongStream}
			if r.PII == "" || r.PII == schema.NotPII || pr.isCleared(c) {
				continue
			}
			if !wrongStream || slip.NearStream(entry.Name, s.name) || slip.Near(entry.Name, s.table.Ident.Name) {
				suspects = append(suspects, c)
			}
		}
	}
	return suspects
}

// reviewVersion holds a new version's columns against the suspects. It returns the names to watch
// for in its records.
func (pr *piiReview) reviewVersion(w *versionWriter, binding schema.Binding) (watched []string) {
	pr.noteUsage(w.schema)
	w.suspects = pr.suspectsFor(w.stream)
	if len(w.suspects) == 0 {
		return nil
	}
	eachProperty(
		binding.Columns,
		binding.Names,
		nil,
		func(path slip.Path, _ schema.Name) { pr.reviewProperty(w, path) },
	)
	for _, c := range w.suspects {
		watched = append(watched, c.name)
	}
	return watched
}

// reviewProperty holds a property that a SCHEMA or a record has against the suspects.
func (pr *piiReview) reviewProperty(w *versionWriter, path slip.Path) {
	s := w.stream
	for _, c := range w.suspects {
		named := path.Is(c.name)
		if named && !c.wrongStream {
			pr.usage.met[c.columnRule] = true
			continue
		}
		// A rule for many streams is not expected to fit each, so it gets less suspicion.
		near := named || path.IsNear(c.name) || pr.rules[c.entry].Name == s.name && path.EndsIn(c.name)
		if !near || hasTreatment(s.rule.rules, path) {
			continue
		}
		// One doubt of each kind is enough for a rule.
		d := doubt{c, path, s.holdsInTheClear(path)}
		if !slices.ContainsFunc(s.doubts, func(old doubt) bool { return old.suspect == c && old.stored == d.stored }) {
			s.doubts = append(s.doubts, d)
		}
	}
}

// hasTreatment reports whether a pii rule, even none, covers a property or an object around it.
func hasTreatment(rules schema.Rules, path slip.Path) bool {
	for _, step := range path {
		var own schema.Rule
		own, rules = rules.Step(step)
		if own.PII != "" {
			return true
		}
	}
	return false
}

// holdsInTheClear reports whether earlier runs stored a property without hashing it.
func (s *stream) holdsInTheClear(path slip.Path) (found bool) {
	eachProperty(s.inherited.Columns, s.inherited.Names, nil, func(other slip.Path, name schema.Name) {
		found = found || name.PII != schema.Hash && slices.Equal(other, path)
	})
	return found
}

// eachProperty visits the columns that a tap can feed, at all depths.
func eachProperty(columns []ice.NestedField, names schema.Names, outer slip.Path, visit func(slip.Path, schema.Name)) {
	for _, column := range columns {
		if outer == nil && (names.IsOwn(column) || column.Name == schema.DeletedAt) {
			continue
		}
		path := append(slices.Clip(outer), names.Source(column))
		visit(path, names[column.ID])
		inside := column.Type
		for list, ok := inside.(*ice.ListType); ok; list, ok = inside.(*ice.ListType) {
			inside = list.Element
		}
		if object, ok := inside.(*ice.StructType); ok {
			eachProperty(object.FieldList, names, path, visit)
		}
	}
}

// checkSlips returns an error if one of the streams has a doubt that keeps its rows from being stored.
func (pr *piiReview) checkSlips(streams ...*stream) error {
	for _, s := range streams {
		for _, d := range s.doubts {
			if !d.stored && !pr.isCleared(d.suspect) {
				return fmt.Errorf("stream %q: %s, which would be stored unprotected; %s",
					s.name, pr.describe(d), slipAdvice)
			}
		}
	}
	return nil
}

// warnOfSlips tells of the slips that come too late to be refused.
func (pr *piiReview) warnOfSlips() {
	for _, s := range pr.streams.all {
		for _, d := range s.doubts {
			if d.stored && !pr.isCleared(d.suspect) {
				pr.warnOnce(
					fmt.Sprintf(
						"stream %q: %s, which the table holds in the clear; %s",
						s.name,
						pr.describe(d),
						slipAdvice,
					),
				)
			}
		}
	}
}

const slipAdvice = "correct the name or, if that column is not personal data, give it pii: none for this stream"

func (pr *piiReview) describe(d doubt) string {
	if d.wrongStream {
		return fmt.Sprintf("streams[%d] has pii rules for %q, which has matched no stream, "+
			"but nearly matches this one and its column %q", d.entry, pr.rules[d.entry].Name, d.path)
	}
	return fmt.Sprintf("streams[%d] has a pii rule for the column %q, which has matched nothing, "+
		"but nearly matches %q", d.entry, d.name, d.path)
}
