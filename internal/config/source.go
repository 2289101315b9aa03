package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// MaxSize is the largest file that is read, in bytes.
const MaxSize = 8 << 20

// A Source is a File together with where each part of it was written.
type Source struct {
	*File
	Path     string
	Warnings []Problem

	root   *node // nil if the Source was not parsed from text
	spaces oddSpaces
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
	return &Source{File: &file, Path: name, root: root, spaces: r.spaces}, r.problems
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
	return Problem{File: s.Path, Line: line, Message: message, Fix: s.spaces.fix(line, fix)}
}

// marked are the encodings that a byte order mark names.
var marked = map[string]encoding.Encoding{
	"\xff\xfe":     unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	"\xfe\xff":     unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	"\xef\xbb\xbf": unicode.UTF8BOM,
}

// decodeText also returns how the text was saved. It is not ok unless saving it so gives data again.
func decodeText(data []byte) (text string, saved encoding.Encoding, ok bool) {
	saved = unicode.UTF8
	for mark, named := range marked {
		if bytes.HasPrefix(data, []byte(mark)) {
			saved = named
		}
	}
	decoded, _ := saved.NewDecoder().Bytes(data) // both ways, what does not fit is replaced
	again, _ := saved.NewEncoder().Bytes(decoded)
	return string(decoded), saved, bytes.Equal(again, data) && !bytes.Contains(decoded, []byte{0})
}

var storeShape = single(anyString, "a PostgreSQL address", func(s string) (address, fix string) {
	address = strings.TrimSpace(s)
	if err := checkReferences(address); err != nil {
		return address, err.Error()
	}
	scheme, rest, _ := strings.Cut(reference().ReplaceAllString(address, "\x00"), "://")
	var password string
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		_, password, _ = strings.Cut(rest[:at], ":")
	}
	switch {
	case isReference(address):
	case scheme != "postgres" && scheme != "postgresql":
		fix = "write it like postgres://USER:${env:PASSWORD}@HOST:5432/DATABASE, or as one reference"
	case strings.Trim(password, "\x00") != "" || regexp.MustCompile(`(?i)password=[^\x00&]`).MatchString(rest):
		fix = "replace its password with ${env:NAME} or ${file:PATH}"
	}
	return address, fix
})

// A StoreLine is what a file says of where the store is.
type StoreLine struct {
	Address string // with its references unexpanded; empty for the state folder
	// Known is false if the file is missing or damaged, and so says nothing.
	Known bool
	// Problem is why a file that seems to name a store cannot be understood.
	Problem error
}

// ReadStore reads only `store:` from the file at path, so that a mistake
// elsewhere in it keeps nobody from freezing, deciding or auditing.
func ReadStore(path string) StoreLine {
	data, err := readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return StoreLine{}
	} else if err != nil {
		return StoreLine{Problem: err}
	}
	text, _, decoded := decodeText(data)
	if decoded && !strings.Contains(text, "store") { // most files, which `run` then need not parse
		return StoreLine{Known: strings.TrimSpace(text) != ""}
	}
	r := &reader{file: path}
	root := r.root(data)
	if root == nil {
		if regexp.MustCompile(`(?m)^["']?store["']? *:`).MatchString(text) {
			return StoreLine{Problem: r.problems}
		}
		return StoreLine{}
	}
	line := StoreLine{Known: true}
	if n := root.child("store"); n != nil && root.form == mapping {
		r.problems = nil
		line.Address = storeShape.read(r, n)
		if r.problems != nil {
			return StoreLine{Problem: r.problems}
		}
	}
	return line
}
