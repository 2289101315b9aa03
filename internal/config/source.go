package config

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxSize is the largest file that is read, in bytes.
const MaxSize = 8 << 20

// A Source is a File together with where each part of it was written.
type Source struct {
	*File
	Path     string
	Warnings []Problem

	root *node // nil if the Source was not parsed from text
}

// Load reads and checks the file at path. A missing file is fs.ErrNotExist.
func Load(path string) (*Source, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// readFile reads no more than it takes to see that a file is too large.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxSize+1))
}

// Parse checks data, which messages call name. Its error is always Problems.
// Expressions are left to package policy.
func Parse(name string, data []byte) (*Source, error) {
	source, problems := read(name, data)
	if source != nil {
		// What could not be read would be reported again as missing.
		damaged := len(problems) > 0
		problems = append(problems, source.check(damaged)...)
	}
	if len(problems) > 0 {
		return nil, problems.Sorted()
	}
	return source, nil
}

// read takes in each value by itself. The Source is nil if data is not YAML.
func read(name string, data []byte) (*Source, Problems) {
	r := &reader{file: name}
	root := r.root(data)
	if root == nil {
		return nil, r.problems
	}
	file := fileShape.read(r, root)
	file.normalize()
	return &Source{File: &file, Path: name, root: root}, r.problems
}

// root returns nil if data is not YAML of a size that is read.
func (r *reader) root(data []byte) *node {
	if len(data) > MaxSize {
		r.fail(0, fmt.Sprintf("the file is larger than the limit of %d MiB", MaxSize>>20), "name tools with globs")
		return nil
	}
	text, _, ok := decodeText(data)
	if !ok {
		r.fail(0, "the file is not UTF-8 or UTF-16 text", "save it as UTF-8")
		return nil
	}
	return r.tree(text)
}

// Problem places a message at path, or as far along it as the file goes. An
// item of a list is named by its text, and a rule by its name.
func (s *Source) Problem(path []string, message, fix string) Problem {
	line := 0
	for n := s.root; n != nil && len(path) > 0; path = path[1:] {
		n = n.child(path[0])
		if n != nil {
			line = n.line
		}
	}
	return Problem{File: s.Path, Line: line, Message: message, Fix: fix}
}

// An encoding is how a file's text was saved.
type encoding struct {
	mark  string                 // the byte order mark, if any
	order binary.AppendByteOrder // nil for UTF-8
}

func decodeText(data []byte) (text string, saved encoding, ok bool) {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		order, saved = binary.LittleEndian, encoding{"\xff\xfe", binary.LittleEndian}
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		order, saved = binary.BigEndian, encoding{"\xfe\xff", binary.BigEndian}
	case bytes.HasPrefix(data, []byte("\xef\xbb\xbf")):
		saved.mark = "\xef\xbb\xbf"
	}
	body := data[len(saved.mark):]
	text = string(body)
	if order != nil {
		units := make([]uint16, len(body)/2)
		for i := range units {
			units[i] = order.Uint16(body[2*i:])
		}
		text = string(utf16.Decode(units))
	}
	return text, saved, utf8.ValidString(text) && !strings.Contains(text, "\x00") && slices.Equal(saved.encode(text), data)
}

func (e encoding) encode(text string) []byte {
	data := []byte(e.mark)
	if e.order == nil {
		return append(data, text...)
	}
	for _, unit := range utf16.Encode([]rune(text)) {
		data = e.order.AppendUint16(data, unit)
	}
	return data
}
