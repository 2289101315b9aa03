package statekey

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Variable is the environment variable that may hold a key.
const Variable = "WRITEHOLD_STATE_KEY"

// maxFile is room for a thousand secrets.
const maxFile = 1 << 17

// A Source is where a key is kept: in a file, or else in the text of Variable.
// Either lists the secrets, oldest first, in hex or base64.
type Source struct {
	File string
	Text string
}

// String names the source, and never shows its text.
func (s Source) String() string {
	if s.File != "" {
		return s.File
	}
	return Variable
}

// NewSecret returns a fresh secret, as a Source lists it.
func NewSecret() string {
	bytes := make([]byte, Size)
	rand.Read(bytes)
	return hex.EncodeToString(bytes)
}

// Load reads the key.
func (s Source) Load() (*Key, error) {
	secrets, err := s.secrets()
	if err != nil {
		return nil, err
	}
	return newKey(s, secrets), nil
}

func (s Source) secrets() (secrets []*secret, err error) {
	words, err := s.words()
	if err != nil {
		return nil, err
	}
	for i, word := range words {
		bytes, err := hex.DecodeString(word)
		if err != nil {
			bytes, err = base64.StdEncoding.DecodeString(word)
		}
		next, wrongSize := derive(bytes)
		if err != nil || wrongSize != nil {
			return nil, fmt.Errorf("secret %d in %s is not %d bytes in hex or base64; restore it, or for a new store take one from `writehold key new`", i+1, s, Size)
		}
		if slices.ContainsFunc(secrets, func(known *secret) bool { return known.public == next.public }) {
			return nil, fmt.Errorf("secret %d in %s repeats an earlier one; remove it", i+1, s)
		}
		secrets = append(secrets, next)
	}
	if secrets == nil {
		return nil, fmt.Errorf("%s holds no secret; restore it, or for a new store take one from `writehold key new`", s)
	}
	return secrets, nil
}

func (s Source) words() ([]string, error) {
	text := s.Text
	if s.File != "" {
		file, err := os.Open(s.File)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		data, err := io.ReadAll(io.LimitReader(file, maxFile))
		if err != nil {
			return nil, err
		}
		// One secret may be bare bytes. A phrase of that length is not one.
		if len(data) == Size && slices.ContainsFunc(data, func(b byte) bool { return b > unicode.MaxASCII }) {
			return []string{hex.EncodeToString(data)}, nil
		}
		if text, _, err = transform.String(textunicode.BOMOverride(transform.Nop), string(data)); err != nil {
			return nil, errors.New(s.File + " is not text; restore it")
		}
	}
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }), nil
}
