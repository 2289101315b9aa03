package wire

import (
	"bytes"
	"encoding/binary"
	"sort"
)

// The decoder looks at a string byte by byte, and a large message is mostly one string, such as a picture.
// So it is first given a shorter text, in which an x stands for each long run of plain characters.
//
// JSON allows an x only where it allows any such run: inside a string, and outside an escape. If the decoder takes
// the short text, the whole is therefore valid, and has the same structure. If not, it is given the whole to judge.

// block is the length of the shortest run. Runs begin and end at its multiples.
const block = 512

// A cut is where an x stands for a run.
type cut struct {
	at      int // the offset of the x in the short text
	removed int // by how much this cut and the earlier ones have shortened the text
}

type cuts []cut

// origin returns the offset in the whole text for one in the short text.
func (c cuts) origin(offset int) int {
	if c == nil || offset <= c[0].at {
		return offset
	}
	before := sort.Search(len(c), func(i int) bool { return c[i].at >= offset })
	return offset + c[before-1].removed
}

// shorten returns no cuts unless they would remove half of the text.
func shorten(text []byte) (short []byte, made cuts) {
	removed := 0
	for start := 0; start+block <= len(text); start += block {
		end := start
		for end+block <= len(text) && isPlain((*[block]byte)(text[end:])) {
			end += block
		}
		if end > start {
			made = append(made, cut{at: start - removed, removed: removed + end - start - 1})
			removed, start = made[len(made)-1].removed, end
		}
	}
	if removed <= len(text)/2 {
		return nil, nil
	}
	short, from := make([]byte, 0, len(text)-removed), 0
	for _, c := range made {
		short = append(append(short, text[from:from+c.at-len(short)]...), 'x')
		from = len(short) + c.removed
	}
	return append(short, text[from:]...), made
}

// isPlain reports whether text is all ASCII that a string may hold as it is.
func isPlain(text *[block]byte) bool {
	if bytes.IndexByte(text[:], '"') >= 0 || bytes.IndexByte(text[:], '\\') >= 0 {
		return false
	}
	// Eight bytes at a time. The top bit is set in a byte beyond ASCII, and in a control character less a space.
	const spaces, topBits = 0x2020202020202020, 0x8080808080808080
	var bits uint64
	for rest := text[:]; len(rest) >= 16; rest = rest[16:] {
		a, b := binary.LittleEndian.Uint64(rest), binary.LittleEndian.Uint64(rest[8:])
		bits |= a | (a - spaces) | b | (b - spaces)
	}
	return bits&topBits == 0
}
