package decode

import (
	"github.com/singerlake/singerlake/internal/wire/jsonscan"
	"github.com/singerlake/singerlake/internal/wire/scalar"
)

// stop is the offset that ends decoding once Decoder.err is set.
const stop = -1

// blank is jsonscan.Space, with a shortcut for the one space that Python writes.
func blank(b []byte, i int) int {
	if i+1 < len(b) {
		if b[i] > ' ' {
			return i
		}
		if b[i] == ' ' && b[i+1] > ' ' {
			return i + 1
		}
	}
	return jsonscan.Space(b, i)
}

// object reads the object at i into a struct's fields. The record itself has depth -1. Each turn of its loop reads the
// members that can be guessed, and then one that cannot.
func (d *Decoder) object(parent *field, b []byte, i int, rep byte, depth int) int {
	d.objects++
	number, members, opening, own := d.objects, 0, i, &d.state[parent.number]
	for g := own.first; ; {
		var s *fieldState
		d.current, d.members = number, members
		g, i, s = d.guessedMembers(g, b, i, rep)
		if members = d.members; s == nil { // what follows is the end, or a name to look up
			lead := i
			if i > opening {
				if i = blank(b, i); jsonscan.At(b, i) == '}' {
					break
				} else if jsonscan.At(b, i) != ',' {
					return ^i
				}
			}
			if i = blank(b, i+1); lead == opening && jsonscan.At(b, i) == '}' {
				break
			}
			if s, i = d.member(parent, b, i, depth); i < 0 {
				return i
			} else if s == nil {
				g = own.resuming
				continue
			}
			g.learn(s, b, lead, i)
		}
		if s.seen == number {
			d.err = ErrRepeated
			return stop
		}
		f, start := s.field, blank(b, i)
		if s.seen, g = number, &s.next; !f.needless {
			members++
		}
		if i = d.value(f, b, start, rep, depth+1); i < 0 {
			return i
		}
		if (d.fit != scalar.Exact || f.special) && depth < 0 && !d.review(f, b[start:i]) {
			return stop
		}
	}
	if members < parent.expected {
		for _, f := range parent.children {
			if d.state[f.number].seen != number {
				if d.noValue(f, rep, leftOut); f.noted {
					d.Missing.add(d.row, f)
				}
			}
		}
	}
	return i + 1
}

// review notes a top-level value that says something of the whole row, and settles one that did not fit.
// It reports whether the load goes on.
func (d *Decoder) review(f *field, value []byte) bool {
	if f.special && value[0] != 'n' && !d.noteSpecial(f.source, value) && f.kind == markKind {
		d.rescue(f.source, value)
	}
	return d.fit == scalar.Exact || d.settle(f, value)
}

// member reads a name that was not the one guessed. It returns the field's state and where its value
// starts or, for an undeclared property, nil and where its value ends.
func (d *Decoder) member(parent *field, b []byte, i, depth int) (*fieldState, int) {
	var name []byte
	nameEnd := jsonscan.Plain(b, i+1)
	if jsonscan.At(b, i) == '"' && jsonscan.At(b, nameEnd) == '"' && jsonscan.At(b, nameEnd+1) == ':' {
		name, i = b[i+1:nameEnd], blank(b, nameEnd+2)
	} else if name, i = jsonscan.Key(b, i); i < 0 {
		return nil, i
	} else {
		name = jsonscan.Unquote(name)
	}
	if f := parent.bySource[string(name)]; f != nil {
		return &d.state[f.number], i
	}
	end := jsonscan.Skip(b, i, depth+1)
	switch {
	case end < 0:
	case depth < 0:
		d.undeclared(name, b[i:end])
	case b[i] != 'n': // null and absent count as the same
		d.undeclaredInside(parent, name, b[i:end])
	}
	if d.err != nil {
		return nil, stop
	}
	return nil, end
}

// array reads the array at i into a list.
func (d *Decoder) array(list *field, b []byte, i int, rep byte, depth int) int {
	if i = blank(b, i+1); jsonscan.At(b, i) == ']' {
		d.absent(list, list.def, rep)
		return i + 1
	}
	for element := list.children[0]; ; rep = element.node.Rep {
		if i = d.value(element, b, i, rep, depth+1); i < 0 {
			return i
		}
		switch i = blank(b, i); jsonscan.At(b, i) {
		case ',':
			i = blank(b, i+1)
		case ']':
			return i + 1
		default:
			return ^i
		}
	}
}
