package inbox

import (
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/writehold/writehold/internal/authority/passkey"
)

// Enrolment returns a page at origin that makes one passkey, and the code that
// has to be typed into it. What it made arrives on the channel, for ParseMade.
func Enrolment(origin string) (page http.Handler, code string, made <-chan string) {
	code, result := newCode(), make(chan string, 1)
	var taken atomic.Bool
	mux := staticRoutes()
	mux.HandleFunc("GET /enrol", shell("enrol"))
	mux.HandleFunc("POST /api/enrol", throttled(func(r *http.Request) (string, error) {
		if !sameCode(r.PostFormValue("code"), code) || taken.Load() {
			return "", errWrongCode
		}
		// The page tries the code alone first, so that a slip leaves no stray passkey on the device.
		if text := r.PostFormValue("made"); text != "" {
			if taken.Swap(true) {
				return "", errWrongCode
			}
			result <- text
		}
		return "", nil
	}))
	return guard(origin, mux), code, result
}

// ParseMade reads what an enrolment page made, as a passkey for origin.
func ParseMade(text, origin string) (passkey.Credential, error) {
	id, key, found := strings.Cut(strings.Join(strings.Fields(text), ""), ".")
	c := passkey.Credential{Origin: origin}
	var idErr, keyErr error
	c.ID, idErr = base64.StdEncoding.DecodeString(id)
	c.PublicKey, keyErr = base64.StdEncoding.DecodeString(key)
	if !found || idErr != nil || keyErr != nil {
		return c, errors.New("that is not the whole text that the page showed; copy it again")
	}
	return c, c.Check()
}
