package egress

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/policy/request"
)

// isOfOneHop reports whether a header is about one connection, or how a message is framed on it.
func isOfOneHop(name string) bool {
	switch name {
	case "Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization", "Te", "Trailer",
		"Transfer-Encoding", "Upgrade", "Expect", "Http2-Settings":
		return true
	}
	return false
}

// credentialHeaders are where agents' own credentials are, beside the headers that a site's entry names.
var credentialHeaders = []string{
	"Authorization", "Cookie", "X-Api-Key", "Api-Key", "Apikey", "X-Auth-Token", "X-Access-Token", "X-Auth-Key",
	"Private-Token", "Job-Token", "Deploy-Token", "X-Vault-Token", "X-Goog-Api-Key", "X-Amz-Security-Token",
	"X-Jfrog-Art-Api", "X-Nuget-Apikey",
}

// dropHop removes the headers of one hop, and returns the protocol that they ask to change to.
func dropHop(header http.Header) (upgrade string) {
	upgrade = strings.Join(header["Upgrade"], ", ")
	for _, names := range header["Connection"] {
		for name := range strings.SplitSeq(names, ",") {
			header.Del(strings.TrimSpace(name))
		}
	}
	for name := range header {
		if isOfOneHop(name) {
			delete(header, name)
		}
	}
	return upgrade
}

// requestOf returns an agent's request as it would leave, but for its body. It takes over r's header.
func requestOf(r *http.Request, scheme, host string, s *site) (*Request, *call.Refusal) {
	header, wantsTrailers := r.Header, r.Header.Get("Te") == "trailers"
	// Java offers h2c with every plain request, and does as well without.
	if upgrade := dropHop(header); upgrade != "" && !strings.EqualFold(upgrade, "h2c") {
		header.Set("Upgrade", upgrade)
	}
	delete(header, "Content-Length")
	valid := utf8.ValidString(r.URL.RawQuery)
	for name, values := range header {
		// Servers that follow CGI take _ for -.
		if slices.Contains(s.dropped, http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))) {
			delete(header, name)
		}
		for _, value := range values {
			valid = valid && utf8.ValidString(value)
		}
	}
	if named, _ := hostOf(scheme, r.Host); named != host && r.Host != "" && !areLoopback(named, host) {
		header.Set("Host", r.Host)
	}
	if wantsTrailers { // as gRPC must say
		header.Set("Te", "trailers")
	}
	out := &Request{Method: r.Method, Host: host, Header: header, URL: &url.URL{RawQuery: r.URL.RawQuery}}
	out.URL.RawPath = plainPath(r.URL.EscapedPath())
	out.URL.Path, _ = url.PathUnescape(out.URL.RawPath) // it was escaped by the same package
	if !valid || r.URL.Opaque != "" || !strings.HasPrefix(out.URL.Path, "/") || r.Method == http.MethodConnect {
		return out, call.Refuse(call.CodeInvalidArguments,
			"the request has no path, or a query or header that is not UTF-8")
	}
	return out, nil
}

// plainPath undoes the escapes that mean nothing, so that a rule about /admin also meets /%61dmin.
func plainPath(path string) string {
	if path == "" {
		return "/"
	}
	var plain strings.Builder
	for {
		i := strings.IndexByte(path, '%')
		if i < 0 || i+3 > len(path) {
			return plain.String() + path
		}
		code, _ := strconv.ParseUint(path[i+1:i+3], 16, 8)
		if c := rune(code); c < utf8.RuneSelf && c != ' ' && url.QueryEscape(string(c)) == string(c) {
			plain.WriteString(path[:i] + string(c))
		} else {
			plain.WriteString(path[:i+3])
		}
		path = path[i+3:]
	}
}

// overrideHeaders make some servers act on another method, path or host than the request's.
var overrideHeaders = []string{
	"X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Method", "X-Forwarded-Method",
	"X-Original-Url", "X-Original-Uri", "X-Rewrite-Url", "X-Forwarded-Uri", "X-Forwarded-Host", "X-Host",
}

const overridesMethod = "has the field _method, which makes some servers act on another method"

// doubts returns why a site may take the request for one with another method, host or path.
// Each follows "It".
func (r *Request) doubts() (flaws []string) {
	if !slices.Contains(request.Methods, r.Method) {
		flaws = append(flaws, "has a method that writehold does not know")
	}
	if r.Body != nil && request.OnlyLooks(r.Method) {
		flaws = append(flaws, "is a "+r.Method+" with a body")
	}
	if r.Header["Host"] != nil {
		flaws = append(flaws, "names another host in its Host header than the one that it dialled")
	}
	for name := range r.Header {
		if slices.Contains(overrideHeaders, http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))) {
			flaws = append(flaws, "has the header "+name+", which makes some servers act on another request")
		}
	}
	for pair := range strings.FieldsFuncSeq(r.URL.RawQuery, func(c rune) bool { return c == '&' || c == ';' }) {
		name, _, _ := strings.Cut(pair, "=")
		if isMethodField(unescaped(name)) {
			flaws = append(flaws, overridesMethod)
		}
	}
	if hasDotSegment(r.URL.Path) {
		flaws = append(flaws, "has a path with dots, a backslash or a doubled slash, which servers resolve differently")
	}
	slices.Sort(flaws)
	return slices.Compact(flaws)
}

// isMethodField also knows the spellings that PHP turns into _method.
func isMethodField(name string) bool {
	name, _, _ = strings.Cut(strings.ToLower(strings.TrimLeft(name, " ")), "[")
	return name == "_method" || name == ".method"
}

// hasDotSegment takes a decoded path. Some servers decode twice, and some drop what follows a semicolon.
func hasDotSegment(path string) bool {
	if again, err := url.PathUnescape(path); err == nil {
		path = again
	}
	for segment := range strings.SplitSeq(path, "/") {
		segment, _, _ = strings.Cut(segment, ";")
		if segment == "." || segment == ".." {
			return true
		}
	}
	return strings.ContainsAny(path, "\\\x00") || strings.Contains(path, "//")
}

// hasEncodedSlash reports a slash that some servers take for one and some do not.
// That between the scope and the name of an npm package means the same either way.
func hasEncodedSlash(path string) bool {
	if !strings.Contains(path, "%") {
		return false
	}
	for segment := range strings.SplitSeq(strings.ToLower(path), "/") {
		allowed := 0
		if strings.HasPrefix(segment, "@") || strings.HasPrefix(segment, "%40") {
			allowed = 1
		}
		if strings.Count(segment, "%2f") > allowed {
			return true
		}
	}
	return false
}

// unescaped decodes a part of a query, and leaves it as it is if that gives no text.
func unescaped(part string) string {
	if text, err := url.QueryUnescape(part); err == nil && utf8.ValidString(text) {
		return text
	}
	return part
}

// areLoopback reports two names for one port of loopback, which a connection cannot tell apart.
func areLoopback(a, b string) bool {
	first, second := url.URL{Host: a}, url.URL{Host: b}
	return web.IsLoopback(first.Hostname()) && web.IsLoopback(second.Hostname()) && first.Port() == second.Port()
}
