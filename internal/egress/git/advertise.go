package git

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/policy/request"
)

// offered is what git may ask for in a push. With no-thin its pack needs no object of the site's to be read.
const offered = "report-status delete-refs side-band-64k quiet atomic ofs-delta push-options no-thin"

// nameAdvertisement serves a push's first request, for which a site wants the right to push, from a fetch's.
func nameAdvertisement(ctx context.Context, t target, from *remote) *egress.Named {
	named := from.fetchInstead(t, "")
	named.Rewrite = func(response *http.Response) error {
		if response.StatusCode != http.StatusOK {
			return nil
		}
		a, err := readAdvertisement(response.Body)
		// An older git says nothing of an empty repository, except in version 2.
		if err == nil && a.capabilities == nil {
			a, err = from.advertisement(ctx, true)
		}
		if err == nil {
			from.endOvertaken(a.placeOf)
			replaceBody(response, mediaType(receivePack, "advertisement"), forPush(a))
		}
		return err
	}
	return named
}

// placeOf returns the id of a ref, which is empty if the site has none of that name.
func (a advertisement) placeOf(ref string) (id string, known bool) {
	for _, line := range a.refs {
		if id, name, _ := strings.Cut(line, " "); name == ref {
			return id, true
		}
	}
	return "", true
}

func forPush(a advertisement) string {
	f := formatIn(a.capabilities)
	lines := slices.DeleteFunc(a.refs, func(line string) bool {
		_, name, _ := strings.Cut(line, " ")
		return name == "HEAD" || strings.HasPrefix(name, "refs/pull/") ||
			strings.HasPrefix(name, "refs/merge-requests/")
	})
	if len(lines) == 0 {
		lines = []string{f.zero() + " capabilities^{}"}
	}
	lines[0] += "\x00" + offered + " object-format=" + string(f)
	return packets("# service="+receivePack) + flush + packets(lines...) + flush
}

// isProbe reports whether git only tries its credential, as it does before it streams a large push.
func isProbe(r *egress.Request) bool {
	start := make([]byte, len(flush))
	r.Body.ReadAt(start, 0)
	return r.Body.Size() == int64(len(flush)) && string(start) == flush
}

func nameProbe(t target, from *remote) *egress.Named {
	named := from.fetchInstead(t, flush)
	named.Rewrite = func(response *http.Response) error {
		if response.StatusCode == http.StatusOK {
			replaceBody(response, mediaType(receivePack, "result"), "")
		}
		return nil
	}
	return named
}

// fetchInstead names a request for which one of upload-pack's is sent.
func (r *remote) fetchInstead(t target, body string) *egress.Named {
	named := t.named(request.GitFetch)
	named.Build = func(_ context.Context, site egress.Site, _ map[string]any) (*egress.Request, error) {
		r.site = site // any further read is on this call's account
		return r.request(uploadPack, body), nil
	}
	return named
}

func replaceBody(response *http.Response, kind, body string) {
	response.Body.Close()
	response.Body, response.ContentLength = io.NopCloser(strings.NewReader(body)), -1
	response.Header.Del("Content-Length")
	response.Header.Set("Content-Type", kind)
}
