package admin

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/auth/logins"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
)

// A LoginRequest is about one person's login to a server.
type LoginRequest struct {
	Server string `json:"server"`
	Person string `json:"person,omitzero"` // empty for the asker; only an admin may name another
}

// A LoginLink opens the page of logins for one person, once.
type LoginLink struct {
	Person  string    `json:"person"`
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
}

// A link for oneself is opened at once, and another's may wait for the morning.
const ownLinkLife, sentLinkLife = 10 * time.Minute, 24 * time.Hour

// MakeLoginLink is for teams without single sign-on, and people outside it.
var MakeLoginLink = remote.Operation[LoginRequest, LoginLink]{
	Name: "login-link", For: remote.Members,
	Run: func(_ context.Context, a remote.Asker, r LoginRequest) (link LoginLink, err error) {
		link.Person, err = r.person(a)
		if err != nil {
			return link, err
		}
		if a.Snapshot.File.IsRemoved(link.Person) {
			return link, fmt.Errorf("%s has been removed, so no link would work", link.Person)
		}
		if err := logins.Check(a.Service.Store, a.Snapshot.File, r.Server); err != nil {
			return link, err
		}
		if a.Origin == "" {
			return link, errors.New("the gateway does not know its own address; start it with --public-url")
		}
		link.Expires = call.Now().Add(sentLinkLife)
		if strings.EqualFold(link.Person, a.Name) {
			link.Expires = call.Now().Add(ownLinkLife)
		}
		code, err := logins.NewLink(a.Service.Store, link.Person, a.Name, link.Expires)
		link.URL = a.Origin + logins.Path + "?server=" + url.QueryEscape(r.Server) + "#link=" + code
		return link, err
	},
}

// EndLogin forgets a person's login, and has its issuer revoke it.
var EndLogin = remote.Operation[LoginRequest, []logins.Ended]{
	Name: "login-end", For: remote.Members,
	Run: func(ctx context.Context, a remote.Asker, r LoginRequest) ([]logins.Ended, error) {
		person, err := r.person(a)
		if err != nil {
			return nil, err
		}
		ended, err := logins.End(ctx, a.Service.Store, person, r.Server, a.Name)
		if err == nil && ended == nil {
			err = fmt.Errorf("%s has no login to %.60q", person, r.Server)
		}
		return ended, err
	},
}

func (r LoginRequest) person(a remote.Asker) (string, error) {
	file := a.Snapshot.File
	switch {
	case r.Person == "", strings.EqualFold(file.Person(r.Person), a.Name):
		return strings.ToLower(a.Name), nil
	case !config.SoundIdentity(r.Person):
		return "", errors.New("that is no person's name")
	}
	return strings.ToLower(file.Person(r.Person)), remote.Admins.Check(a.Access)
}
