// Package git reads git's smart HTTP as the calls fetch and push.
//
// It asks the site for refs and objects itself, and leaves packs to the git program, in a repository of its own.
// Git's reading of them is the one that sites share, and it streams what go-git would keep in memory.
package git

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/request"
)

// Protocol is `speaks: git`.
type Protocol struct{}

// Git's services, and the ends of paths that lead to them.
const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
	infoRefs    = "/info/refs"
	lfsBatch    = "/info/lfs/objects/batch"
	lfsVerify   = "/info/lfs/locks/verify"
)

// tokenUser goes with a token in Basic authentication. GitHub wants this name, and GitLab and Gitea take any.
const tokenUser = "x-access-token"

func mediaType(service, part string) string { return "application/x-" + service + "-" + part }

// A target is where a request goes.
type target struct {
	path string // of the repository, as the request spells it
	end  string // empty if the path is not plainly one of git's
}

// apiPath is that of a forge's API, as Gitea, GitLab, GitHub Enterprise, Bitbucket and Azure have it.
var apiPath = lazyregexp.Compile(`(?i)^(/[^/]+)?/api/(v?[0-9][0-9.]*|latest|uploads)/|/_apis/`)

// mayBeGits reports whether a request can be git's. An API has paths that end in any file's name, such as
// git-upload-pack, and a POST to one makes that file. So nothing that is sent to an API is a fetch.
func mayBeGits(r *egress.Request) bool {
	label, _, _ := strings.Cut(r.Host, ".")
	return label != "api" && label != "uploads" && !apiPath().MatchString(r.URL.Path) && r.Header["Upgrade"] == nil
}

func targetOf(r *egress.Request) target {
	for _, end := range []string{infoRefs, "/" + uploadPack, "/" + receivePack, lfsBatch, lfsVerify} {
		repository, found := strings.CutSuffix(r.URL.Path, end)
		if found && isPlain(r.URL.EscapedPath()) && mayBeGits(r) {
			return target{repository, end}
		}
	}
	return target{}
}

// isPlain reports whether a path can be read in one way only. Names may have spaces.
func isPlain(escaped string) bool {
	return path.Clean(escaped) == escaped && !strings.ContainsAny(strings.ReplaceAll(escaped, "%20", ""), `%;\`)
}

// named gives the repository one spelling, since most sites take any case, with or without .git.
func (t target) named(tool string) *egress.Named {
	repo := strings.TrimSuffix(strings.ToLower(strings.TrimPrefix(t.path, "/")), ".git")
	return &egress.Named{Tool: tool, Args: map[string]any{"repo": repo}, BasicUser: tokenUser}
}

// Name leaves to plain HTTP the files of the dumb protocol, and all of Git LFS that stores something.
func (Protocol) Name(ctx context.Context, site egress.Site, r *egress.Request) (*egress.Named, *call.Refusal) {
	t := targetOf(r)
	from := &remote{site: site, host: r.Host, path: t.path}
	gets := r.Method == http.MethodGet && t.end == infoRefs
	posts := r.Method == http.MethodPost && r.URL.RawQuery == "" && r.Body != nil
	switch {
	case gets && r.URL.RawQuery == "service="+receivePack:
		return nameAdvertisement(ctx, t, from), nil
	case gets && (r.URL.RawQuery == "service="+uploadPack || r.URL.RawQuery == ""),
		posts && t.end == "/"+uploadPack && onlyAsks(r),
		posts && t.end == lfsBatch && onlyDownloads(r),
		posts && t.end == lfsVerify && hasOnly(r, "ref", "cursor", "limit") != nil:
		return t.named(request.GitFetch), nil
	case posts && t.end == "/"+receivePack && isProbe(r):
		return nameProbe(t, from), nil
	case posts && t.end == "/"+receivePack:
		return namePush(ctx, t, from, r)
	case mayPush(r):
		return nil, refusal(errors.New("its address or method is not the plain one that git uses"))
	case strings.Contains(r.URL.Path, ".git/") && mayBeGits(r):
		return &egress.Named{BasicUser: tokenUser}, nil
	}
	return nil, nil
}

// mayPush reports whether a site might take a request for a push.
func mayPush(r *egress.Request) bool {
	last, _, _ := strings.Cut(strings.ToLower(path.Base(r.URL.Path)), ";")
	return r.Body != nil &&
		(last == receivePack || strings.Contains(strings.ToLower(r.Header.Get("Content-Type")), receivePack))
}

// content returns a request's body from its start, decompressed.
func content(r *egress.Request) (*bufio.Reader, error) {
	if r.Body == nil {
		return nil, errors.New("it is empty")
	}
	body, err := r.Content()
	return bufio.NewReader(body), err
}

// onlyAsks reports whether a body is one of upload-pack's. Its path alone might be any API's.
func onlyAsks(r *egress.Request) bool {
	body, err := content(r)
	if err != nil || r.Header.Get("Content-Type") != mediaType(uploadPack, "request") {
		return false
	}
	limited := &io.LimitedReader{R: body, N: maxListing}
	for err == nil {
		var line []byte
		line, _, err = readPacket(limited)
		command, isCommand := strings.CutPrefix(strings.TrimSpace(string(line)), "command=")
		if isCommand && !slices.Contains([]string{"ls-refs", "fetch", "object-info", "bundle-uri"}, command) {
			return false
		}
	}
	return err == io.EOF && limited.N > 0
}

func onlyDownloads(r *egress.Request) bool {
	return hasOnly(r, "operation", "transfers", "ref", "objects", "hash_algo")["operation"] == "download"
}

// hasOnly returns the JSON object of a request of Git LFS, or nil if that has other members than these.
func hasOnly(r *egress.Request, names ...string) map[string]any {
	body, err := content(r)
	if err != nil || !strings.HasPrefix(r.Header.Get("Content-Type"), "application/vnd.git-lfs+json") {
		return nil
	}
	text, err := io.ReadAll(io.LimitReader(body, maxCommands))
	object, errJSON := wire.DecodeObject(text)
	for name := range object {
		if !slices.Contains(names, name) {
			return nil
		}
	}
	if err != nil || errJSON != nil || len(text) == maxCommands {
		return nil
	}
	return object
}

// refusal says why a push cannot be judged. What names refs or quotes the site stays off the record.
func refusal(err error) *call.Refusal {
	var ofGate *call.Refusal
	switch {
	case errors.As(err, &ofGate):
		return ofGate
	case errors.As(err, &limitError{}):
		return call.Refuse(call.CodeLimitExceeded, "the push is over a limit").Because(err)
	}
	return call.Refuse(call.CodeInvalidArguments, "the push cannot be read").Because(err)
}

// Preview has nothing to give, since a push's preview needs its pack, and comes with its request.
func (Protocol) Preview(string, map[string]any) func(context.Context, egress.Site) preview.Preview {
	return nil
}

// Refuse answers a POST with 200 and git's own form of a refusal, since git prints nothing of any other.
func (Protocol) Refuse(w http.ResponseWriter, r *egress.Request, status int, message string) bool {
	t, posts := targetOf(r), r.Method == http.MethodPost
	kind, answer := "text/plain; charset=utf-8", message+"\n"
	switch {
	case strings.HasSuffix(r.URL.Path, infoRefs):
	case posts && t.end == "/"+uploadPack:
		status, kind, answer = http.StatusOK, mediaType(uploadPack, "result"), packets("ERR "+oneLine(message))
	case posts && t.end == "/"+receivePack:
		status, kind = http.StatusOK, mediaType(receivePack, "result")
		code := cmp.Or(w.Header().Get(egress.HeaderCode), "refused")
		answer = refusedReport(r, message, strings.TrimSpace(fmt.Sprint(code, " ", w.Header().Get(egress.HeaderCall))))
	default:
		return false
	}
	w.Header().Set("Content-Type", kind)
	w.WriteHeader(status)
	io.WriteString(w, answer)
	return true
}
