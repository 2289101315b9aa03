package sites

import (
	"net/http"
	"strings"
	"testing"

	"github.com/writehold/writehold/e2e/fixture"
)

func TestALargeBodyAndItsAnswerStayOutOfMemory(t *testing.T) {
	const mib = 48
	large := strings.Repeat("sixteen bytes.. ", mib<<16)
	s := shopWorld(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/large" {
			strings.NewReader(large).WriteTo(w)
		}
	}, "", allowPosts)
	s.World.Env = append(s.World.Env, "GOGC=20") // so that garbage does not count
	s.Proxy = s.ServeProxy()
	s.Do("POST", shopURL+"/warm", large[:2<<20]).OK()
	before := s.PeakMiB()
	answer := s.Do("POST", shopURL+"/large", large).OK()
	fixture.Want(t, "whether both are whole", answer.Body == large && s.site.Want("POST", 2)[1].Body == large, true)
	if grown := s.PeakMiB() - before; grown > mib*2/3 {
		t.Errorf("the gateway grew by %d MiB for a body and an answer of %d", grown, mib)
	}
}
