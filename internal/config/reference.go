package config

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/secret/credential"
)

const maxSecretSize = 1 << 20

// reference also matches malformed references, so that they can be refused.
var reference = lazyregexp.Compile(`\$\{(env|file|secret):([^}]*)(\}?)`)

var resolvers = map[string]func(string) (string, error){
	"env": readVariable, "file": readSecretFile, "secret": readStored,
}

// Expand replaces each ${env:NAME}, ${file:PATH} and ${secret:NAME} in text. What
// they stand for is not expanded again, and any other ${...} is left alone.
func Expand(text string) (string, error) {
	if err := checkReferences(text); err != nil {
		return "", err
	}
	var failure error
	expanded := reference().ReplaceAllStringFunc(text, func(match string) string {
		parts := reference().FindStringSubmatch(match)
		value, err := resolvers[parts[1]](parts[2])
		failure = cmp.Or(failure, err)
		return value
	})
	if failure != nil {
		return "", failure
	}
	return expanded, nil
}

func checkReferences(text string) error {
	for _, parts := range reference().FindAllStringSubmatch(text, -1) {
		source, name, closed := parts[1], parts[2], parts[3] != ""
		switch {
		case !closed:
			return fmt.Errorf("a ${%s: reference has no closing }", source)
		case name == "" || name != strings.TrimSpace(name) || strings.Contains(name, "${"):
			return fmt.Errorf("a ${%s:} reference is empty, padded with spaces or holds another", source)
		case source == "env" && strings.ContainsAny(name, "=: "):
			return fmt.Errorf("a ${%s:} reference holds more than a variable's name", source)
		case source == "secret":
			if err := CheckSecretName(name); err != nil {
				return err
			}
		}
	}
	return nil
}

// isReference reports whether text is one sound reference and nothing else.
func isReference(text string) bool {
	return text != "" && reference().FindString(text) == text && checkReferences(text) == nil
}

func readVariable(name string) (string, error) {
	value, ok := os.LookupEnv(name)
	if !ok {
		return "", fmt.Errorf("the environment variable %s is not set; set it where writehold is started", name)
	}
	return value, nil
}

// FilePath returns the file that ${file:PATH} reads.
func FilePath(path string) (string, error) {
	rest, inHome := strings.CutPrefix(path, "~/")
	if !inHome {
		return path, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("${file:%s}: %w", path, err)
	}
	return filepath.Join(home, rest), nil
}

func readSecretFile(path string) (string, error) {
	path, err := FilePath(path)
	if err != nil {
		return "", err
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("a ${file:} reference cannot be read: %w", err)
	}
	defer file.Close()
	value, err := ReadSecret(file)
	if err != nil {
		return "", fmt.Errorf("${file:%s} cannot be read: %w", path, err)
	}
	return value, nil
}

var blankEnd = lazyregexp.Compile(`[\r\n]\s*$`)

// ReadSecret reads a secret as people save one, without the end of its last line
// or the blank lines after it.
func ReadSecret(source io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(source, maxSecretSize+1))
	if err != nil {
		return "", err
	}
	value, _, ok := decodeText(data)
	if !ok || len(data) > maxSecretSize {
		return "", errors.New("a secret must be text of at most 1 MiB")
	}
	value = blankEnd().ReplaceAllString(value, "")
	switch {
	case value == "":
		return "", errors.New("it is empty")
	case strings.TrimRight(value, " \t") != value: // as from `echo x > file` on Windows
		return "", errors.New("it ends with a space, which may or may not be part of the secret; remove that, or use ${env:NAME} if it is")
	}
	return value, nil
}

var (
	modelKey    = lazyregexp.Compile(`^sk-[\w-]{16,}$`) // too loose to hold a call for
	urlPassword = lazyregexp.Compile(`(://[^/\\?#@:\s]*:)([^/\\?#@\s$]+)@`)
)

// isLiteralSecret guesses whether a variable or header holds a secret in plain text.
func isLiteralSecret(name, value string) bool {
	return value != "" && !reference().MatchString(value) &&
		(credential.NamesSecretInPolicy(name) || modelKey().MatchString(value) || credential.HideShapes(value) != value)
}

// References returns each ${env:NAME}, ${file:PATH} and ${secret:NAME} in text.
func References(text string) []string { return reference().FindAllString(text, -1) }

// SecretFiles returns the path of every ${file:} reference, wherever in the file it stands.
func (f *File) SecretFiles() (paths []string) {
	tokens := jsontext.NewDecoder(bytes.NewReader(marshal([]any{f, f.Store})))
	for token, err := tokens.ReadToken(); err == nil; token, err = tokens.ReadToken() {
		for _, parts := range reference().FindAllStringSubmatch(token.String(), -1) {
			if parts[1] == "file" {
				paths = append(paths, parts[2])
			}
		}
	}
	return paths
}

// Like its environment, a process has one store.
var storedSecrets atomic.Pointer[func(name string) (string, error)]

// ReadSecretsWith says where this process finds each ${secret:NAME}.
func ReadSecretsWith(read func(name string) (string, error)) { storedSecrets.Store(&read) }

func readStored(name string) (string, error) {
	read := storedSecrets.Load()
	if read == nil {
		return "", fmt.Errorf("${secret:%s} is kept in a store, and none is open", name)
	}
	return (*read)(name)
}

// CheckSecretName refuses what could not stand in a ${secret:NAME}.
func CheckSecretName(name string) error {
	other := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-/", r)
	}
	if name == "" || len(name) > 200 || strings.ContainsFunc(name, other) {
		return errors.New("a secret's name is up to 200 letters, digits and . _ - /")
	}
	return nil
}

// A token that was moved out of a host's file leaves a stand-in there, which no
// host expands. It opens only in a launch of the server that it was moved for.
const standInPrefix = "writehold-secret-"

// StandIn matches one.
var StandIn = lazyregexp.Compile(`(` + standInPrefix + `[0-9a-f]{12})`)

// NewStandIn returns a new stand-in.
func NewStandIn() string {
	var id [6]byte
	rand.Read(id[:])
	return standInPrefix + hex.EncodeToString(id[:])
}

// MovedSecret returns the name under which the token behind a stand-in is stored.
func MovedSecret(server, standIn string) string { return server + "/" + standIn }

// ExpandStandIns puts a server's tokens back into a text that a host gave.
func ExpandStandIns(server, text string) (expanded string, failure error) {
	if !strings.Contains(text, standInPrefix) {
		return text, nil
	}
	expanded = StandIn().ReplaceAllStringFunc(text, func(standIn string) string {
		value, err := readStored(MovedSecret(server, standIn))
		failure = cmp.Or(failure, err)
		return value
	})
	return expanded, failure
}
