package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// maxListing bounds a list of a repository's refs.
const maxListing = 128 << 20

// A remote asks a site about one repository, with the read credential.
// It speaks version 2 of git's protocol, and the original to a site that knows no other.
type remote struct {
	site       egress.Site
	host, path string
	format     format

	asked             bool // about the following
	version2, filters bool
}

func siteSaid(text string) error {
	return fmt.Errorf("the site said %q", phrase.Clip(strings.TrimSpace(text), 300))
}

// request returns a request to a service: with no body, for its advertisement.
func (r *remote) request(service, body string) *egress.Request {
	request := &egress.Request{
		Method: http.MethodGet, Host: r.host, URL: &url.URL{Path: r.path + infoRefs, RawQuery: "service=" + service},
		Header: http.Header{"User-Agent": {"git/2 (writehold)"}}, // some sites tell git by this
	}
	if body != "" {
		request.Method, request.URL = http.MethodPost, &url.URL{Path: r.path + "/" + service}
		request.Body = strings.NewReader(body)
		request.Header.Set("Content-Type", mediaType(service, "request"))
		request.Header.Set("Accept", mediaType(service, "result"))
	}
	return request
}

func (r *remote) read(ctx context.Context, body string, version2 bool) (io.ReadCloser, error) {
	request := r.request(uploadPack, body)
	if version2 {
		request.Header.Set("Git-Protocol", "version=2")
	}
	response, err := r.site.Read(ctx, request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("the site answered %d to a fetch with the read credential", response.StatusCode)
	}
	return response.Body, nil
}

// command frames a request of version 2.
func (r *remote) command(name string, arguments []string) string {
	return packets("command="+name) + packets(r.format.capability()...) + delimiter + packets(arguments...) + flush
}

// An advertisement is how a site begins. In version 2 it has no refs.
type advertisement struct {
	version2     bool
	capabilities []string
	refs         []string // each an id, a space and a name
}

func readAdvertisement(body io.Reader) (a advertisement, err error) {
	r := bufio.NewReader(io.LimitReader(body, maxListing))
	lines, err := readSection(r)
	if err == nil && len(lines) > 0 && strings.HasPrefix(lines[0], "# service=") {
		lines, err = readSection(r)
	}
	switch {
	case err != nil:
		return a, fmt.Errorf("the site's list of refs is not git's, or is over the limit of %d MiB", maxListing>>20)
	case len(lines) == 0:
		return a, nil
	case strings.HasPrefix(lines[0], "ERR "):
		return a, siteSaid(lines[0][4:])
	case lines[0] == "version 2":
		return advertisement{version2: true, capabilities: lines[1:]}, nil
	}
	first, capabilities, _ := strings.Cut(lines[0], "\x00")
	lines[0], a.capabilities = first, strings.Fields(capabilities)
	a.refs = slices.DeleteFunc(lines, func(line string) bool {
		return strings.HasSuffix(line, "^{}") || strings.HasPrefix(line, "shallow ")
	})
	return a, nil
}

func (r *remote) advertisement(ctx context.Context, version2 bool) (advertisement, error) {
	body, err := r.read(ctx, "", version2)
	if err != nil {
		return advertisement{}, err
	}
	defer body.Close()
	return readAdvertisement(body)
}

// refs returns the ids of the refs whose names start in those ways, and perhaps of others.
func (r *remote) refs(ctx context.Context, prefixes []string) (map[string]string, error) {
	var lines []string
	body, err := r.read(ctx, r.command("ls-refs", prefixed("ref-prefix ", prefixes)), true)
	if err == nil {
		defer body.Close()
		lines, err = readSection(bufio.NewReader(io.LimitReader(body, maxListing)))
	}
	if err != nil || len(lines) > 0 && strings.HasPrefix(lines[0], "ERR ") { // it may not know version 2
		a, err := r.advertisement(ctx, false)
		if err != nil {
			return nil, err
		}
		lines = a.refs
	}
	refs := map[string]string{}
	for _, line := range lines {
		fields := strings.Split(line, " ")
		if len(fields) < 2 || !r.format.isID(fields[0]) {
			return nil, fmt.Errorf("the site's refs are not those of a %s repository", r.format)
		}
		refs[fields[1]] = fields[0]
	}
	return refs, nil
}

// A wish asks for objects. A site that can filter sends no tree or file that is not named.
type wish struct {
	wants []string
	haves []string // commits whose history is not wanted
	alone bool     // wanted commits come without their history
}

// fetch gives the pack that the site sends to take.
func (r *remote) fetch(ctx context.Context, w wish, take func(pack io.Reader) error) error {
	body, err := r.negotiate(ctx, w, true)
	if err != nil {
		return err
	}
	defer body.Close()
	answer := bufio.NewReaderSize(body, maxPacket)
	for {
		if start, _ := answer.Peek(4); !r.version2 && string(start) == "PACK" {
			return take(answer)
		}
		line, _, err := readPacket(answer)
		switch said, refused := strings.CutPrefix(string(line), "ERR "); {
		case err != nil:
			return errors.New("the site sent no pack")
		case refused:
			return siteSaid(said)
		case strings.TrimSpace(said) == "packfile":
			return take(&dataBand{from: answer})
		}
	}
}

// has returns those of the commits that the site has, though it may leave out their ancestors. Tip is one of its refs.
func (r *remote) has(ctx context.Context, tip string, commits []string) (map[string]bool, error) {
	body, err := r.negotiate(ctx, wish{wants: []string{tip}, haves: append(slices.Clip(commits), tip)}, false)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	lines, err := readSection(bufio.NewReader(io.LimitReader(body, maxListing)))
	if err != nil && err != io.EOF { // which is how the original protocol ends
		return nil, err
	}
	common := map[string]bool{}
	for _, line := range lines {
		switch fields := strings.Fields(line); {
		case strings.HasPrefix(line, "ERR "):
			return nil, siteSaid(line[4:])
		case len(fields) == 2 && fields[0] == "ACK", len(fields) == 3 && fields[2] == "common":
			common[fields[1]] = true
		}
	}
	return common, nil
}

// negotiate sends a wish. Unless it is done, the site first says which of the haves it knows.
func (r *remote) negotiate(ctx context.Context, w wish, done bool) (io.ReadCloser, error) {
	if err := r.learnCapabilities(ctx); err != nil {
		return nil, err
	}
	wants, haves := prefixed("want ", w.wants), prefixed("have ", w.haves)
	if w.alone {
		wants = append(wants, "deepen 1")
	}
	if r.filters {
		wants = append(wants, "filter tree:0")
	}
	end := flush
	if done {
		haves, end = append(haves, "done"), ""
	}
	if r.version2 {
		return r.read(ctx, r.command("fetch", slices.Concat([]string{"no-progress", "ofs-delta"}, wants, haves)), true)
	}
	wants[0] = strings.Join(append([]string{wants[0], "multi_ack_detailed ofs-delta"}, r.format.capability()...), " ")
	return r.read(ctx, packets(wants...)+flush+packets(haves...)+end, false)
}

func (r *remote) learnCapabilities(ctx context.Context) error {
	if r.asked {
		return nil
	}
	a, err := r.advertisement(ctx, true)
	r.asked, r.version2 = err == nil, a.version2
	r.filters = a.version2 && slices.ContainsFunc(a.capabilities, func(line string) bool {
		features, ofFetch := strings.CutPrefix(line, "fetch=")
		return ofFetch && slices.Contains(strings.Fields(features), "filter")
	})
	return err
}

func prefixed(prefix string, items []string) (lines []string) {
	for _, item := range items {
		lines = append(lines, prefix+item)
	}
	return lines
}
