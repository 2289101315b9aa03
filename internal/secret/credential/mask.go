package credential

import (
	"bytes"
	b64 "encoding/base64"
	"encoding/binary"
	"io"
	"slices"
	"strings"
)

// A finder looks for many credentials at once, and faster than a download comes. Every spelling
// is longer than stride by a sample, so it covers a sample that begins at a multiple of stride.
// Only those are looked at.
type finder struct {
	spellings       [][]byte
	stride, longest int
	samples         [1 << 10]uint64 // a bit for the hash of each sample that a spelling may be found by
}

const sample = 4

func hashSample(text []byte) uint32 { return binary.LittleEndian.Uint32(text) * 0x9e3779b1 >> 16 }

func newFinder(values []value) *finder {
	f := &finder{stride: 256}
	var all []string
	for _, v := range values {
		all = append(all, v.text, strings.ReplaceAll(v.text, "/", `\/`))
		all = append(all, inBase64(v.text)...)
	}
	slices.Sort(all)
	for _, text := range slices.Compact(all) {
		f.spellings = append(f.spellings, []byte(text))
		f.stride, f.longest = min(f.stride, len(text)-sample+1), max(f.longest, len(text))
	}
	for _, spelling := range f.spellings {
		for i := range f.stride {
			hash := hashSample(spelling[i:])
			f.samples[hash/64] |= 1 << (hash % 64)
		}
	}
	return f
}

// inBase64 returns what base64, such as that of Basic, makes of text at each of the three places where it can begin.
func inBase64(text string) (spellings []string) {
	for before := range 3 {
		encoded := b64.StdEncoding.EncodeToString(append(make([]byte, before), text...))
		spellings = append(spellings, encoded[(before*8+5)/6:(before+len(text))*8/6])
	}
	return spellings
}

// mask reports whether it overwrote anything.
func (f *finder) mask(text []byte) bool {
	var found []match
	for at := 0; at+sample <= len(text); at += f.stride {
		hash := hashSample(text[at:])
		if f.samples[hash/64]&(1<<(hash%64)) == 0 {
			continue
		}
		for _, spelling := range f.spellings {
			from := max(0, at-f.stride+1)
			if i := bytes.Index(text[from:min(len(text), at+len(spelling))], spelling); i >= 0 {
				found = append(found, match{start: from + i, end: from + i + len(spelling)})
			}
		}
	}
	for _, m := range found { // only now, since they may overlap
		for i := m.start; i < m.end; i++ {
			text[i] = '*'
		}
	}
	return found != nil
}

// unfinished returns how many bytes at the end of text may be the start of a credential.
func (f *finder) unfinished(text []byte) (n int) {
	for _, spelling := range f.spellings {
		rest := text[max(0, len(text)-len(spelling)+1):]
		for len(rest) > n {
			i := bytes.IndexByte(rest, spelling[0])
			if i < 0 {
				break
			}
			if bytes.HasPrefix(spelling, rest[i:]) {
				n = max(n, len(rest)-i)
			}
			rest = rest[i+1:]
		}
	}
	return n
}

// Longest returns the length of the longest text that Mask looks for, which is 0 if none is held.
func (h *Held) Longest() int {
	if h.all() == nil {
		return 0
	}
	return h.set.Load().finder().longest
}

// Mask overwrites them with as many stars, also where they are in base64.
func (h *Held) Mask(text string) string {
	if h.all() == nil || len(text) < shortestSecret {
		return text
	}
	masked := []byte(text)
	h.set.Load().finder().mask(masked)
	if string(masked) == text {
		return text
	}
	return string(masked)
}

// Masking is Mask for a stream, whose length it keeps. It holds back an end that may be the start
// of a credential until more comes. In a conversation no more may come, so there it lets a very short start pass.
func (h *Held) Masking(r io.Reader, conversation bool) io.Reader {
	if h.all() == nil {
		return r
	}
	return &maskingReader{finder: h.set.Load().finder(), from: r, conversation: conversation}
}

type maskingReader struct {
	*finder
	from         io.Reader
	conversation bool

	end    []byte // of what has been read, which may be the start of a credential
	passed int    // how much of end has been passed on all the same
	ready  []byte // is masked, and did not fit the last read
	masked bool
	err    error
}

// HasMasked reports whether a reader that Masking returned has overwritten anything so far.
func HasMasked(r io.Reader) bool {
	masking, ok := r.(*maskingReader)
	return ok && masking.masked
}

func (r *maskingReader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil {
		buffer := p
		if len(p) <= 2*r.longest {
			buffer = make([]byte, 2*r.longest+4096)
		}
		kept := copy(buffer, r.end)
		n, err := r.from.Read(buffer[kept:])
		text := buffer[:kept+n]
		r.masked = r.mask(text) || r.masked
		r.end, r.err = append(r.end[:0], text[len(text)-r.unfinished(text):]...), err
		withheld := min(len(r.end), len(text)-r.passed)
		if err == io.EOF || r.conversation && len(r.end) < sample {
			withheld = 0
		}
		r.ready, r.passed = text[r.passed:len(text)-withheld], len(r.end)-withheld
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	if len(r.ready) > 0 {
		return n, nil
	}
	return n, r.err
}
