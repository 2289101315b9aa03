package oauth

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

func FuzzChallenge(f *testing.F) {
	f.Add(`Bearer error="insufficient_scope", scope="a b", resource_metadata="https://a.test/.well-known/x"`)
	f.Add(`Basic realm="a, \"b\"", bearer scope=a`)
	f.Fuzz(func(t *testing.T, header string) {
		read := func(header string) challenge {
			ch, _ := parseChallenge(http.Header{"Www-Authenticate": {header}})
			return ch
		}
		ch := read(header)
		again := read(`Bearer scope="` + strings.Join(ch.Scopes, " ") + `"`)
		if len(ch.Metadata) > maxURLLength || len(ch.Scopes) > maxScopes || !slices.Equal(again.Scopes, ch.Scopes) {
			t.Errorf("it is read as %+v, and its scopes are read back as %q", ch, again.Scopes)
		}
	})
}
