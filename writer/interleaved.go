package writer

import "github.com/singerlake/singerlake/internal/wire/singer"

// Change capture sends the records of many streams in turn. To decode them so is slow, as more than fewStreams
// decoders do not fit the processor's cache together. So such a task is decoded stream by stream.
const fewStreams = 16

// streamMix notes which stream each of a task's lines belongs to.
type streamMix struct {
	numbers  []int32
	most     int32
	switches int
}

// note leaves out a line whose stream cannot be told at a glance.
func (m *streamMix) note(streams *streamList, line []byte) {
	name := singer.UsualStream(line)
	s := streams.byName[string(name)]
	if name == nil || s == nil {
		return
	}
	if len(m.numbers) > 0 && m.numbers[len(m.numbers)-1] != s.number {
		m.switches++
	}
	m.numbers, m.most = append(m.numbers, s.number), max(m.most, s.number)
}

// isInterleaved reports whether the lines can be decoded stream by stream, and would gain by it.
func (lt *lineTask) isInterleaved() bool {
	return lt.mix.switches > len(lt.lines)/4 && len(lt.mix.numbers) == len(lt.lines) &&
		len(lt.changes) == 0 && lt.bare == nil
}

// order returns the indexes of the lines, sorted by stream and otherwise as they came.
func (m *streamMix) order() []int32 {
	starts := make([]int32, m.most+2)
	for _, number := range m.numbers {
		starts[number+1]++
	}
	for number := range m.most {
		starts[number+1] += starts[number]
	}
	order := make([]int32, len(m.numbers))
	for i, number := range m.numbers {
		order[starts[number]] = int32(i)
		starts[number]++
	}
	return order
}
