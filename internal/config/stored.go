package config

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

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
