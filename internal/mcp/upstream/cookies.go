package upstream

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/mcp/upstream/httpconn"
)

// maxCookies is in bytes, all together. Proxies refuse a header that is much longer.
const maxCookies = 7 << 10

// A jar holds the cookies of one connection, with which a balancer keeps its requests on one replica. They all
// go to one origin, so Domain, Path and Secure have nothing to say. Unlike net/http's, it is bounded.
type jar struct {
	mu      sync.Mutex
	cookies map[string]*http.Cookie
}

// keep takes the cookies that a response sets.
func (j *jar) keep(header http.Header) {
	for _, line := range header["Set-Cookie"] {
		if cookie, err := http.ParseSetCookie(line); err == nil {
			j.set(cookie)
		}
	}
}

func (j *jar) set(cookie *http.Cookie) {
	if cookie.MaxAge != 0 {
		const year = 365 * 24 * 60 * 60
		cookie.Expires = time.Now().Add(time.Duration(min(cookie.MaxAge, year)) * time.Second)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.cookies == nil {
		j.cookies = map[string]*http.Cookie{}
	}
	j.cookies[cookie.Name] = cookie
	if len(strings.Join(j.pairs(), "; ")) > maxCookies {
		delete(j.cookies, cookie.Name)
	}
}

// pairs drops the cookies that have expired, and returns the rest.
func (j *jar) pairs() (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(j.cookies)) {
		switch cookie := j.cookies[name]; {
		case !cookie.Expires.IsZero() && cookie.Expires.Before(time.Now()):
			delete(j.cookies, name)
		case cookie.Quoted:
			pairs = append(pairs, name+`="`+cookie.Value+`"`)
		default:
			pairs = append(pairs, name+"="+cookie.Value)
		}
	}
	return pairs
}

// addTo returns a header with the jar's cookies. One of the endpoint's own prevails over a namesake.
func (j *jar) addTo(header []httpconn.Field) []httpconn.Field {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.cookies) == 0 {
		return header
	}
	var own []string
	header = slices.DeleteFunc(slices.Clone(header), func(f httpconn.Field) bool {
		if f.Name == "Cookie" {
			own = append(own, f.Value)
		}
		return f.Name == "Cookie"
	})
	for pair := range strings.SplitSeq(strings.Join(own, ";"), ";") {
		name, _, _ := strings.Cut(pair, "=")
		delete(j.cookies, strings.TrimSpace(name))
	}
	if all := append(own, j.pairs()...); all != nil {
		header = append(header, httpconn.Field{Name: "Cookie", Value: strings.Join(all, "; ")})
	}
	return header
}
