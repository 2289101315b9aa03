package config

import (
	"errors"
	"io/fs"
	"regexp"
	"strings"
)

var storeShape = single(schema{"type": "string"}, "a PostgreSQL address", func(s string) (string, string) {
	s = strings.TrimSpace(s)
	return s, storeFix(s)
})

// storeFix says what to change in the text of a store's address, if anything.
func storeFix(address string) string {
	if err := checkReferences(address); err != nil {
		return err.Error()
	}
	if isReference(address) {
		return ""
	}
	scheme, rest, _ := strings.Cut(reference.ReplaceAllString(address, "\x00"), "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return "write it like postgres://USER:${env:PASSWORD}@HOST:5432/DATABASE, or as one reference"
	}
	var password string
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		_, password, _ = strings.Cut(rest[:at], ":")
	}
	if strings.Trim(password, "\x00") != "" || regexp.MustCompile(`(?i)password=[^\x00&]`).MatchString(rest) {
		return "replace its password with ${env:NAME} or ${file:PATH}"
	}
	return ""
}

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
