package egress

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/writehold/writehold/internal/call"
)

// Limits on requests' bodies.
const (
	MaxBody    = 2 << 30     // of one request
	maxSpooled = 2 * MaxBody // of all that a gateway has in hand
	maxInline  = 1 << 20     // of one that is kept in memory, shown, and stored with its call
)

// tooLarge refuses a body past MaxBody.
var tooLarge = call.Refuse(call.CodeInvalidArguments, "the request's body is over the limit of 2 GiB")

// An inline body is in memory.
type inline []byte

func (b inline) Size() int64 { return int64(len(b)) }

func (b inline) ReadAt(p []byte, at int64) (int, error) { return bytes.NewReader(b).ReadAt(p, at) }

// A spool is a body in a file of the state folder that has no name, where the system allows that.
type spool struct {
	*os.File
	proxy *Proxy
	size  int64
}

func (s *spool) Size() int64 { return s.size }

var errSpoolFull = errors.New("the bodies of the requests in hand are over the limit of 4 GiB")

// add takes the rest of a body.
func (s *spool) add(r io.Reader) error {
	buffer := buffers.Get().(*buffer)
	defer buffers.Put(buffer)
	for {
		n, err := r.Read(buffer[:])
		s.size += int64(n)
		switch {
		case s.proxy.spooled.Add(int64(n)) > maxSpooled:
			return errSpoolFull
		case s.size > MaxBody:
			return tooLarge
		}
		if _, err := s.Write(buffer[:n]); err != nil {
			return err
		}
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (s *spool) discard() {
	s.Close()
	os.Remove(s.Name())
	s.proxy.spooled.Add(-s.size)
}

// keptOf returns how much of a request's body may be kept in memory.
func keptOf(r *http.Request) int {
	if r.ContentLength < 0 {
		return maxInline
	}
	return int(min(r.ContentLength, maxInline))
}

// takeBody reads all of a request's body, since a call is judged whole. The caller must discard it.
// Of one that is too large it returns the start, in which a protocol may find how to refuse it.
func (p *Proxy) takeBody(r *http.Request) (Body, *call.Refusal) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	start, err := io.ReadAll(io.LimitReader(r.Body, maxInline+1))
	switch {
	case err != nil:
		return nil, call.Refuse(call.CodeInvalidArguments, "the request's body broke off")
	case r.ContentLength > MaxBody:
		return inline(start), tooLarge
	case len(start) == 0:
		return nil, nil
	case len(start) <= maxInline:
		return inline(start), nil
	}
	folder, err := p.folder("bodies")
	s := &spool{proxy: p}
	if err == nil {
		s.File, err = os.CreateTemp(folder, "")
	}
	if err == nil {
		os.Remove(s.Name()) // so that a crash leaves nothing; Windows refuses
		err = s.add(io.MultiReader(bytes.NewReader(start), r.Body))
		if err == nil {
			return s, nil
		}
		s.discard()
	}
	if err == error(tooLarge) {
		return inline(start), tooLarge
	}
	return nil, call.Refuse(call.CodeStoreUnavailable, "the request's body could not be kept").Because(err)
}

func discard(body Body) {
	if s, ok := body.(*spool); ok {
		s.discard()
	}
}

func open(body Body) io.Reader {
	if body == nil {
		return http.NoBody
	}
	return io.NewSectionReader(body, 0, body.Size())
}

// digestOf returns the SHA-256 of what r gives, and how much that is.
func digestOf(r io.Reader) (digest string, size int64, err error) {
	hash := sha256.New()
	size, err = io.Copy(hash, r)
	return hex.EncodeToString(hash.Sum(nil)), size, err
}

// ErrLarge is Decoded's error for a body past its limit.
var ErrLarge = errors.New("the body is too large to be read")

// Content returns the body from its start, without its Content-Encoding.
func (r *Request) Content() (io.Reader, error) { return decoding(r.Header, open(r.Body)) }

// Decoded returns all of the Content, if that is at most limit bytes.
func (r *Request) Decoded(limit int64) ([]byte, error) {
	plain, err := r.Content()
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(plain, limit+1))
	if int64(len(text)) > limit {
		return nil, ErrLarge
	}
	return text, err
}

// encodingOf returns a message's Content-Encoding, which is empty if it is not compressed.
func encodingOf(header http.Header) string {
	encoding := strings.ToLower(strings.TrimSpace(strings.Join(header["Content-Encoding"], ",")))
	if encoding == "identity" {
		return ""
	}
	return encoding
}

// decoding returns a body without its Content-Encoding.
func decoding(header http.Header, body io.Reader) (io.Reader, error) {
	switch encoding := encodingOf(header); encoding {
	case "":
		return body, nil
	case "gzip", "x-gzip":
		return gzip.NewReader(body)
	case "deflate":
		return zlib.NewReader(body)
	default:
		return nil, fmt.Errorf("the body has the encoding %.40q, which writehold cannot read", encoding)
	}
}
