package config

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Canonical returns the file's meaning as JSON. Two files that differ only in
// layout, order or spelling give the same bytes. Defaults are not filled in.
// Lists are put in order as the file is read; see set and unordered.
func (f *File) Canonical() []byte {
	clone, err := Decode(marshal(f)) // drops a section that holds only empty ones
	if err != nil {
		panic("config: a File does not survive its own JSON: " + err.Error())
	}
	return marshal(clone, json.Deterministic(true))
}

// Decode is the reverse of Canonical.
func Decode(canonical []byte) (*File, error) {
	var file File
	err := json.Unmarshal(canonical, &file, json.RejectUnknownMembers(true))
	if unknown, ok := errors.AsType[*json.SemanticError](err); ok && errors.Is(err, json.ErrUnknownName) {
		return nil, fmt.Errorf("the policy has a setting (%q) from a newer writehold; upgrade this one", unknown.JSONPointer)
	}
	if err != nil {
		return nil, errors.New("the stored policy is damaged, or was written by a newer writehold; upgrade, or restore the state folder")
	}
	return &file, nil
}

// Revision names a canonical form.
func Revision(canonical []byte) string {
	digest := sha256.Sum256(canonical)
	return hex.EncodeToString(digest[:])
}

// marshal is for this package's own types, which always encode.
func marshal(value any, options ...json.Options) []byte {
	data, err := json.Marshal(value, append(options, jsontext.AllowInvalidUTF8(true))...)
	if err != nil {
		panic("config: " + err.Error())
	}
	return data
}
