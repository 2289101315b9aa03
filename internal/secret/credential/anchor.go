package credential

import "strings"

// An anchor is the longest part of a credential that JSON has no need to escape, and a gram
// is four bytes in a row. Wherever an anchor of at least gram+stride-1 bytes lies in a text, one of
// its first stride grams starts at a multiple of stride. So one pass that reads only those
// grams of the text rules out all such credentials at once, however many there are.
const (
	gram                 = 4
	minStride, maxStride = 8, 32
)

// A sieve tells quickly that a text has none of some anchors.
type sieve struct {
	stride      int
	grams       [1 << 16 / 8]byte // a bit for each hash
	long, short []string
}

type bytesOrString interface{ ~string | ~[]byte }

func hashGram[T bytesOrString](text T) uint16 {
	const golden = 0x9e3779b1
	return uint16((uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24) * golden >> 16)
}

// fill gives an empty sieve its anchors, and the longest stride that they allow.
func (s *sieve) fill(anchors []string) {
	s.stride = maxStride
	for _, anchor := range anchors {
		if stride := len(anchor) - gram + 1; stride < minStride {
			s.short = append(s.short, anchor)
		} else {
			s.long, s.stride = append(s.long, anchor), min(s.stride, stride)
		}
	}
	for n, anchor := range s.long {
		s.long[n] = anchor[:s.window()]
		for i := range s.stride {
			hash := hashGram(anchor[i:])
			s.grams[hash/8] |= 1 << (hash % 8)
		}
	}
}

// window is how much of a long anchor is looked for.
func (s *sieve) window() int { return gram + s.stride - 1 }

// catches reports whether text has the start of an anchor. Contains is that of strings or bytes.
func catches[T bytesOrString](s *sieve, text T, contains func(T, T) bool) bool {
	for i := 0; i+gram <= len(text); i += s.stride {
		if hash := hashGram(text[i : i+gram]); s.grams[hash/8]&(1<<(hash%8)) == 0 {
			continue
		}
		around := string(text[max(0, i-s.stride):min(len(text), i+s.window())])
		for _, anchor := range s.long {
			if strings.Contains(around, anchor) {
				return true
			}
		}
	}
	for _, anchor := range s.short {
		if contains(text, T(anchor)) {
			return true
		}
	}
	return false
}
