package log

import "bytes"

// maxLine is how much of one line is read. The rest of it is skipped, so memory stays flat.
const maxLine = 1 << 20

// lineReader splits a growing log into lines.
type lineReader struct {
	offset   int64
	partial  []byte
	skipping bool // the start of this line is missing
}

// read visits the lines that are complete before to. A line is valid only during its visit.
func (r *lineReader) read(f file, to int64, visit func(line []byte) error) error {
	return f.chunks(r.offset, to, func(offset int64, chunk []byte) error {
		if offset != r.offset {
			r.offset, r.partial, r.skipping = offset, nil, true
		}
		for piece := range bytes.Lines(chunk) {
			r.offset += int64(len(piece))
			piece, complete := bytes.CutSuffix(piece, []byte("\n"))
			r.partial = append(r.partial, piece[:min(len(piece), maxLine-len(r.partial))]...)
			if !complete {
				continue
			}
			if err := r.end(visit); err != nil {
				return err
			}
		}
		return nil
	})
}

// flush visits what there is of the present line.
func (r *lineReader) flush(visit func(line []byte) error) error {
	if len(r.partial) == 0 {
		r.skipping = false
		return nil
	}
	return r.end(visit)
}

func (r *lineReader) end(visit func(line []byte) error) error {
	line, skipped := bytes.TrimSuffix(r.partial, []byte("\r")), r.skipping
	r.partial, r.skipping = nil, false
	if skipped {
		return nil
	}
	return visit(line)
}
