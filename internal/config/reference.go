package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/writehold/writehold/internal/secret/credential"
)

const maxSecretSize = 1 << 20

// reference also matches malformed references, so that they can be refused.
var reference = regexp.MustCompile(`\$\{(env|file|secret):([^}]*)(\}?)`)

// Expand replaces each ${env:NAME}, ${file:PATH} and ${secret:NAME} in text. What
// they stand for is not expanded again, and any other ${...} is left alone.
func Expand(text string) (string, error) {
	if err := checkReferences(text); err != nil {
		return "", err
	}
	var failure error
	expanded := reference.ReplaceAllStringFunc(text, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		resolve := readSecretFile
		switch parts[1] {
		case "env":
			resolve = readVariable
		case "secret":
			resolve = readStored
		}
		value, err := resolve(parts[2])
		failure = cmp.Or(failure, err)
		return value
	})
	if failure != nil {
		return "", failure
	}
	return expanded, nil
}

func checkReferences(text string) error {
	for _, parts := range reference.FindAllStringSubmatch(text, -1) {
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
	return text != "" && reference.FindString(text) == text && checkReferences(text) == nil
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

var blankEnd = regexp.MustCompile(`[\r\n]\s*$`)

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
	value = blankEnd.ReplaceAllString(value, "")
	switch {
	case value == "":
		return "", errors.New("it is empty")
	case strings.TrimRight(value, " \t") != value: // as from `echo x > file` on Windows
		return "", errors.New("it ends with a space, which may or may not be part of the secret; remove that, or use ${env:NAME} if it is")
	}
	return value, nil
}

var (
	modelKey    = regexp.MustCompile(`^sk-[\w-]{16,}$`) // too loose to hold a call for
	urlPassword = regexp.MustCompile(`(://[^/\\?#@:\s]*:)([^/\\?#@\s$]+)@`)
)

// isLiteralSecret guesses whether a variable or header holds a secret in plain text.
func isLiteralSecret(name, value string) bool {
	return value != "" && !reference.MatchString(value) &&
		(credential.NamesSecretInPolicy(name) || modelKey.MatchString(value) || credential.HideShapes(value) != value)
}

// References returns each ${env:NAME}, ${file:PATH} and ${secret:NAME} in text.
func References(text string) []string { return reference.FindAllString(text, -1) }
