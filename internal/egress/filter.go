package egress

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/secret/credential"
)

// maxRedacted bounds an answer that the policy redacts, since a pattern may span all of it.
const maxRedacted = 16 << 20

// A filter takes out of a site's answer what the agent must not see.
type filter struct {
	site         *site
	scheme, host string              // that the agent dialled
	redact       func(string) string // nil if the policy names nothing
	reads        bool                // writehold itself reads the answer

	margin int        // the length of the longest credential; 0 if the site has none
	wanted *byteRange // the agent's, if a wider one was asked for
	head   bool
}

func (f *filter) opens() bool { return f.margin > 0 || f.redact != nil || f.reads }

// Masked reports whether a credential was hidden in what has been read of the body that Site.Read returned.
func Masked(body io.Reader) bool {
	filtered, ok := body.(readCloser)
	return ok && credential.HasMasked(filtered.Reader)
}

// ask makes sure that the answer to a request can be searched: it is not compressed in a way
// that we cannot undo, and no credential is cut in two by the ends of a range.
func (f *filter) ask(out *http.Request) {
	f.margin, f.head = f.site.secrets.Longest(), out.Method == http.MethodHead
	if !f.opens() {
		return
	}
	header := out.Header
	header.Del("Sec-Websocket-Extensions")
	if strings.Contains(header.Get("Accept-Encoding"), "gzip") && header["Range"] == nil {
		header.Set("Accept-Encoding", "gzip")
	} else if header["Accept-Encoding"] != nil {
		header.Set("Accept-Encoding", "identity")
	}
	if header["Range"] == nil || out.Method != http.MethodGet && !f.head {
		return
	}
	f.wanted = parseRange(strings.Join(header["Range"], ","))
	header.Del("Range") // a server may always answer with the whole
	if f.wanted != nil && f.redact == nil {
		header.Set("Range", f.wanted.widened(int64(f.margin)))
	}
}

func (f *filter) apply(response *http.Response) error {
	header := response.Header
	f.relocate(header)
	delete(header, "Alt-Svc") // which would lead round the proxy, or nowhere
	if sources := f.site.sources; sources.Read != nil || sources.Write != nil {
		delete(header, "Set-Cookie") // a session is as good as the credential that opened it
	}
	if !f.opens() {
		return nil
	}
	f.applyToHeader(header)
	if response.StatusCode == http.StatusSwitchingProtocols {
		return f.applyToConversation(response)
	}
	empty := f.head || response.ContentLength == 0 || response.StatusCode == http.StatusNotModified
	body, err := io.Reader(response.Body), error(nil)
	if encodingOf(header) != "" {
		if !empty {
			body, err = decoding(header, body)
		}
		header.Del("Content-Encoding")
		setLength(response, -1)
	}
	if err != nil {
		return err
	}
	body = f.site.secrets.Masking(body, false)
	if response.StatusCode == http.StatusPartialContent {
		body, err = f.narrow(response, body)
	}
	if err == nil && f.redact != nil && !empty {
		body, err = f.redacted(response, body)
	}
	response.Body = readCloser{body, response.Body}
	return err
}

func (f *filter) applyToHeader(header http.Header) {
	for name, values := range header {
		if f.site.secrets.Mask(name) != name {
			delete(header, name)
		}
		for i, value := range values {
			values[i] = f.site.secrets.Mask(value)
			if f.redact != nil && name != "Content-Length" {
				values[i] = f.redact(values[i])
			}
		}
	}
}

func (f *filter) applyToConversation(response *http.Response) error {
	conn, ok := response.Body.(io.ReadWriteCloser)
	if !ok || f.redact != nil {
		return errors.New("the policy redacts this tool's answers, which it cannot do on a two-way connection")
	}
	response.Body = duplex{readCloser{f.site.secrets.Masking(conn, true), conn}, conn}
	return nil
}

// relocate has a link to where the site really is lead to the name that the agent knows.
func (f *filter) relocate(header http.Header) {
	if f.site.address == nil || header["Location"] == nil && header["Link"] == nil {
		return
	}
	real := strings.TrimSuffix(f.site.address.String(), "/") + "/"
	for _, values := range [][]string{header["Location"], header["Link"]} {
		for i, value := range values {
			values[i] = strings.ReplaceAll(value, real, f.scheme+"://"+f.host+"/")
		}
	}
}

func (f *filter) redacted(response *http.Response, body io.Reader) (io.Reader, error) {
	text, err := io.ReadAll(io.LimitReader(body, maxKept))
	if err == nil && len(text) == maxKept {
		if response.Request != nil {
			budget.From(response.Request.Context()).Answer().Insist(maxRedacted)
		}
		text, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(text), body), maxRedacted+1))
	}
	if len(text) > maxRedacted {
		return nil, errors.New("it is over the limit of 16 MiB for an answer that the policy redacts")
	}
	if strings.Contains(response.Header.Get("Content-Type"), "json") {
		text = credential.EditStrings(text, f.redact)
	} else {
		text = []byte(f.redact(string(text)))
	}
	setLength(response, int64(len(text)))
	return bytes.NewReader(text), err
}

// setLength takes -1 for one that is not known.
func setLength(response *http.Response, length int64) {
	response.ContentLength = length
	response.Header.Del("Content-Length")
	if length >= 0 {
		response.Header.Set("Content-Length", strconv.FormatInt(length, 10))
	}
}

// A byteRange has -1 for an end that is left open. With no first, last counts from the end.
type byteRange struct{ first, last int64 }

// parseRange returns nil for several ranges, or anything else but one.
func parseRange(header string) *byteRange {
	text, inBytes := strings.CutPrefix(header, "bytes=")
	first, last, isRange := strings.Cut(text, "-")
	ends := [2]int64{-1, -1}
	for i, end := range [2]string{first, last} {
		if end == "" {
			continue
		}
		n, err := strconv.ParseUint(end, 10, 62)
		if err != nil {
			return nil
		}
		ends[i] = int64(n)
	}
	if !inBytes || !isRange || first+last == "" || last != "" && ends[1] < ends[0] {
		return nil
	}
	return &byteRange{ends[0], ends[1]}
}

func (r byteRange) widened(by int64) string {
	switch {
	case r.first < 0:
		return fmt.Sprintf("bytes=-%d", r.last+by)
	case r.last < 0:
		return fmt.Sprintf("bytes=%d-", max(0, r.first-by))
	}
	return fmt.Sprintf("bytes=%d-%d", max(0, r.first-by), r.last+by)
}

// narrow cuts a partial answer down to the range that the agent asked for.
func (f *filter) narrow(response *http.Response, body io.Reader) (io.Reader, error) {
	var first, last int64
	var total string
	_, err := fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-%d/%s", &first, &last, &total)
	if err != nil || f.wanted == nil {
		return nil, errors.New("it is a part that was not asked for")
	}
	from, to := f.wanted.first, last
	if from < 0 {
		from = max(first, last+1-f.wanted.last)
	} else if f.wanted.last >= 0 {
		to = min(last, f.wanted.last)
	}
	switch {
	case from < first:
		return nil, errors.New("it is another part than was asked for")
	case from > to:
		response.StatusCode = http.StatusRequestedRangeNotSatisfiable
		response.Header.Set("Content-Range", "bytes */"+total)
		setLength(response, 0)
		return http.NoBody, nil
	}
	response.Header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%s", from, to, total))
	setLength(response, to-from+1)
	if !f.head {
		_, err = io.CopyN(io.Discard, body, from-first)
	}
	return io.LimitReader(body, to-from+1), err
}
