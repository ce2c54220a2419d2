package upkeep

import (
	"errors"
	"fmt"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/column"
	"github.com/singerlake/singerlake/internal/decode"
	"github.com/singerlake/singerlake/internal/jsonscan"
	"github.com/singerlake/singerlake/internal/jsontree"
	"github.com/singerlake/singerlake/internal/scalar"
	"github.com/singerlake/singerlake/internal/scrub"
	"github.com/singerlake/singerlake/schema"
)

// matcher finds an erasure's values wherever a property's may lie: in each of its sibling
// columns, inside a column of JSON, and among the rescued values.
type matcher struct {
	shape     *column.Shape
	places    []place
	texts     map[string]bool // the values, their hashes, and numbers in their canonical spelling
	hasColumn bool
	// appendedKey is the shape of the stream's key if the table may have several live rows of one.
	appendedKey *column.Shape
}

// place is a leaf to search.
type place struct {
	leaf *column.Node
	// values are the wanted ones in a vector's form. If the leaf holds JSON, inside leads to them.
	values map[string]bool
	json   bool
	inside schema.Rules
}

func newMatcher(t *iceberg.Table, e Erasure) (*matcher, error) {
	layout, err := t.Layout()
	if err != nil {
		return nil, err
	}
	if slices.Contains(e.Values, "") || len(e.Values) == 0 {
		return nil, errors.New("a value to forget is empty")
	}
	m := &matcher{texts: map[string]bool{}, appendedKey: appendedKey(t, layout)}
	hasher := scrub.New(nil, e.HashKey)
	for _, value := range e.Values {
		for _, text := range [][]byte{[]byte(value), scalar.Canonical([]byte(value))} {
			if m.texts[string(text)] = true; e.HashKey != "" {
				m.texts[string(hasher.Hash(nil, text))] = true
			}
			if value[0] == '0' || value[0] == '+' { // a code or phone number, not a number
				break
			}
		}
	}
	// Files keep the values of a column that another engine has dropped.
	columns := layout.Columns
	for _, old := range slices.Backward(t.Head().Metadata.Schemas()) {
		for _, c := range old.Fields() {
			if !slices.ContainsFunc(columns, func(have ice.NestedField) bool { return have.ID == c.ID }) {
				columns = append(columns, c)
			}
		}
	}
	rules := schema.Rules{{Name: e.Column, PII: schema.Tag}}
	var ids []int
	for _, c := range columns {
		if hit, inside := step(rules, layout.Names, c); hit || len(inside) > 0 || c.Name == schema.Rescued {
			ids = append(ids, c.ID)
		}
	}
	if m.shape, err = iceberg.Columns(columns, ids...); err != nil {
		return nil, err
	}
	for _, field := range m.shape.Fields {
		if hit, inside := step(rules, layout.Names, field.NestedField); field.Name == schema.Rescued {
			m.places = append(m.places, place{leaf: field, json: true, inside: rules})
		} else if err := m.add(field, layout.Names, hit, inside, e); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// step reports whether the rules name a field, by its source or its own name, and what they name inside it.
func step(rules schema.Rules, names schema.Names, field ice.NestedField) (hit bool, inside schema.Rules) {
	for _, name := range []string{names.Source(field), field.Name} {
		own, inner := rules.Step(name)
		hit, inside = hit || own.PII != "", append(inside, inner...)
	}
	return hit, inside
}

func (m *matcher) add(n *column.Node, names schema.Names, hit bool, inside schema.Rules, e Erasure) error {
	for _, child := range n.Children {
		childHit, childInside := hit, inside
		if n.Kind == column.Struct && !hit {
			childHit, childInside = step(inside, names, child.NestedField)
		}
		if err := m.add(child, names, childHit, childInside, e); err != nil {
			return err
		}
	}
	isJSON := names[n.ID].Form == schema.JSON
	if !n.IsLeaf() || !hit && (len(inside) == 0 || !isJSON) {
		return nil
	}
	if names[n.ID].PII == schema.Hash && e.HashKey == "" {
		return fmt.Errorf("the column %s holds hashes; give the setting pii_hash_key to find the values in it", n.Name)
	}
	p := place{leaf: n, values: map[string]bool{}, json: isJSON}
	if !hit {
		p.inside = inside
	}
	for text := range m.texts {
		// In a string column "1.50" and "1.5" are different values.
		if n.Kind == column.String && names[n.ID].PII != schema.Hash && !slices.Contains(e.Values, text) {
			continue
		}
		if stored, fit := decode.AppendValue(nil, n, []byte(text)); fit == scalar.Exact {
			value, _ := n.Value(stored, 0)
			p.values[string(value)] = true
		}
	}
	m.places, m.hasColumn = append(m.places, p), true
	return nil
}

func appendedKey(t *iceberg.Table, layout schema.Layout) *column.Shape {
	message := t.Property(iceberg.PropSchema)
	tree, err := jsontree.Parse([]byte(message))
	if err != nil || len(layout.Key) > 0 && t.Property(iceberg.PropKeySince) == "" {
		return nil
	}
	var ids []int
	for _, c := range layout.Columns {
		if _, nested := c.Type.(ice.NestedType); !nested && slices.Contains(tree.Get("key_properties").Texts(), layout.Names.Source(c)) {
			ids = append(ids, c.ID)
		}
	}
	shape, err := iceberg.Columns(layout.Columns, ids...)
	if err != nil || len(ids) == 0 {
		return nil
	}
	return shape
}

// mayMatch asks the manifest whether a file is worth reading.
func (m *matcher) mayMatch(f *iceberg.File) bool {
	return f.Content != ice.EntryContentPosDeletes && slices.ContainsFunc(m.places, func(p place) bool {
		if nulls, known := f.Nulls(p.leaf); known && nulls == f.Rows && p.leaf.Rep == 0 {
			return false
		}
		lower, upper := f.Bounds(p.leaf)
		if lower == nil || p.json || p.leaf.IsFloat() {
			return true
		}
		for value := range p.values {
			if p.leaf.Compare(lower, []byte(value)) <= 0 && p.leaf.Compare([]byte(value), upper) <= 0 {
				return true
			}
		}
		return false
	})
}

// shownBy reports whether a manifest's entry spells out a value, as a bound or as its partition.
func (m *matcher) shownBy(t *iceberg.Table, f *iceberg.File) bool {
	constants := t.Constants(f, m.shape)
	return slices.ContainsFunc(m.places, func(p place) bool {
		lower, upper := f.Bounds(p.leaf)
		return p.values[string(lower)] || p.values[string(upper)] || p.values[string(constants[p.leaf.ID])]
	})
}

// search returns the rows of a file that have one of the values, or nil.
func (m *matcher) search(s *iceberg.Scanner) (hits column.RowSet, err error) {
	for block, err := range s.Blocks(m.shape, nil) {
		if err != nil {
			return nil, err
		}
		for _, p := range m.places {
			for row, value := range block.Values(p.leaf) {
				if value != nil && (!p.json && p.values[string(value)] || p.json && m.inJSON(value, p.inside)) {
					hits.Add(block.First + int64(row))
				}
			}
		}
	}
	return hits, nil
}

// inJSON follows rules into JSON text. Where none are left, any value below counts.
func (m *matcher) inJSON(text []byte, rules schema.Rules) bool {
	if first := jsonscan.At(text, 0); first != '{' && first != '[' {
		if first == '"' && jsonscan.Check(text, 0) == nil {
			return rules == nil && m.texts[string(jsonscan.Unquote(text))]
		}
		return rules == nil && first != 'n' && m.texts[string(scalar.Canonical(text))]
	}
	for quoted, value := range jsonscan.Members(text) {
		if quoted == nil || rules == nil {
			if m.inJSON(value, rules) {
				return true
			}
		} else if own, inner := rules.Step(string(jsonscan.Unquote(quoted))); own.PII != "" && m.inJSON(value, nil) || inner != nil && m.inJSON(value, inner) {
			return true
		}
	}
	return false
}
