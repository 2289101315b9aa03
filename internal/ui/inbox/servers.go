package inbox

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/setup"
)

// mountGoverning adds the pages and actions that change what is trusted, pinned, frozen or allowed.
func (s *server) mountGoverning(mux *http.ServeMux, shell http.HandlerFunc) {
	for path, page := range map[string]page{
		"/servers/{key}": s.serverPage, "/tools": s.toolsPage, "/calls/{id}/always": s.alwaysPage,
	} {
		mux.HandleFunc("GET "+path, shell)
		mux.HandleFunc("GET /ui"+path, s.signedIn(page.serve))
	}
	for name, action := range map[string]action{
		"trust": s.trust, "dismiss": s.dismiss, "distrust": s.distrust, "freeze": s.freeze, "unfreeze": s.unfreeze,
		"accept": s.accept, "dismiss-definition": s.dismissDefinition, "always": s.alwaysAllow,
	} {
		mux.HandleFunc("POST /api/"+name, s.signedIn(action.perform))
	}
}

var errNotAdmin = refusal{http.StatusForbidden, "only an admin reviews, trusts and freezes servers"}

// serverPage shows a launch, or else the review of the server that the key begins with.
func (s *server) serverPage(v *visit) (string, any, error) {
	key := v.PathValue("key")
	if server, found := s.serverOf(v, key); found {
		p, err := s.review(v, server, v.URL.Query())
		return "definitions", p, err
	}
	l, err := s.launchOf(v, key)
	if err == nil && l.Failure != "" {
		return "failure", l, nil
	}
	return "launch", l, err
}

func (s *server) serverOf(v *visit, key string) (server string, found bool) {
	for _, server := range v.Snapshot.Servers() {
		if strings.HasPrefix(key, s.ServerKey(server)) {
			return server, true
		}
	}
	return "", false
}

// launchOf finds a launch of the queue. Its key is a digest of what is
// to be signed, so one that has changed since it was shown is not found.
func (s *server) launchOf(v *visit, key string) (*catalog.Refused, error) {
	if !v.Admin {
		return nil, errNotAdmin
	}
	launches, err := catalog.ForAdmins(s.Store, v.Snapshot)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(launches, func(l *catalog.Refused) bool { return l.ID == key }); i >= 0 {
		return launches[i], nil
	}
	const gone = "this has been dealt with, or has changed; whatever still waits is in the inbox"
	return nil, refusal{http.StatusNotFound, gone}
}

func (s *server) trust(v *visit) (string, error) {
	l, err := s.launchOf(v, v.PostForm.Get("key"))
	if err == nil && l.Failure != "" {
		err = errNotAsShown
	} else if err == nil {
		err = s.Trust(l, v.PostForm.Has("everywhere"), v.signer)
	}
	return doneUnless(err, "Trusted. Once a gateway has tried to start it, its tools or its error arrive here.")
}

func (s *server) dismiss(v *visit) (string, error) {
	l, err := s.launchOf(v, v.PostForm.Get("key"))
	if err != nil {
		return "", err
	}
	if l.Failure != "" {
		return doneUnless(s.Dismiss(l), "Dismissed. It is still trusted.")
	}
	return doneUnless(s.Dismiss(l), "Dismissed. It stays untrusted.")
}

// propose returns the change that an edit makes to the policy file, or why this person cannot sign it here.
func (s *server) propose(v *visit, edit setup.Edit) (*setup.Change, error) {
	switch {
	case v.Snapshot.TrustConfig: // which Propose says
	case !v.Admin:
		return nil, errors.New("only an admin signs the policy")
	case v.via == approval.ViaPasskey:
		return nil, errors.New("a passkey cannot sign the policy, which takes an admin's key")
	case v.via == approval.ViaSSO:
		return nil, errors.New("a sign-in cannot sign the policy, which takes an admin's key")
	}
	return edit.Propose(s.Authority.FilePath(), v.Snapshot)
}

// A policyEdit is an addition to the policy, as one person is shown it.
type policyEdit struct {
	Lines   string
	Diff    *sheet // of the whole policy; nil if they cannot sign it
	Barred  string // why not
	ByHand  string // what to do with the lines then
	Command string // that does the same in a terminal, if there is one
	Quorum  int    // of admins

	change *setup.Change
}

func (s *server) showEdit(v *visit, edit setup.Edit, command ...string) *policyEdit {
	shown := &policyEdit{Lines: edit.Lines, Quorum: v.Snapshot.File.AdminDemand().Quorum}
	proposed, err := s.propose(v, edit)
	if err == nil {
		shown.change, shown.Diff = proposed, unified(proposed.Diff())
		return shown
	}
	shown.Barred, shown.ByHand = err.Error(), setup.ByHand(v.Snapshot.TrustConfig)
	if !v.Snapshot.TrustConfig && !slices.ContainsFunc(command, needsQuoting) && command != nil {
		shown.Command = "writehold " + strings.Join(command, " ")
	}
	return shown
}

// needsQuoting keeps a name that a server chose out of a command that a person will paste.
func needsQuoting(word string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.="
	return strings.Trim(word, plain) != ""
}

// revision names what signing would put in force, and is empty if nothing would be.
func (e *policyEdit) revision() string {
	if e == nil || e.change == nil {
		return ""
	}
	return e.change.Revision()
}

// unified lays out all of a unified diff.
func unified(diff string) *sheet {
	s := new(sheet)
	kinds := map[byte]change.LineKind{' ': change.Context, '+': change.Added, '-': change.Removed}
	_, hunks, _ := strings.Cut(diff, "\n@@")
	_, hunks, _ = strings.Cut(hunks, "\n")
	for text := range strings.Lines(hunks) {
		s.Lines = append(s.Lines, line{Kind: kinds[text[0]], Lead: strings.TrimSuffix(text[1:], "\n")})
	}
	highlight(s.Lines)
	return s
}
