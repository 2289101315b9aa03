package logins

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/auth/oauth"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

const attemptLife = 10 * time.Minute

// An Attempt is a person's login that waits for them at the server's issuer. Only the browser
// that began it may hold it, so that nobody else's answer becomes that person's login.
type Attempt struct {
	Person string         `json:"person"`
	Via    string         `json:"via"` // how they proved who they are, for the record
	Server string         `json:"server"`
	OAuth  *oauth.Attempt `json:"oauth"`
}

// ErrStale is the error of an answer that no attempt waits for.
var ErrStale = errors.New("nothing was connected: that login is stale, or was not begun in this tab")

func awaited(r store.Reader, state string) store.Mark { return r.MarkOf("login", state) }

// Begin returns the issuer's page at which a's person authorizes writehold, and completes a.
func (a *Attempt) Begin(
	ctx context.Context, s *store.Store, file *config.File, redirect string,
) (address string, err error) {
	a.Person = strings.ToLower(a.Person)
	client, _, err := open(s, file, a.Person, a.Server)
	if err != nil {
		return "", err
	}
	a.OAuth, address, err = client.Begin(ctx, redirect)
	if err != nil {
		return "", err
	}
	return address, s.Update(func(tx *store.Tx) error {
		_, err := tx.SetMark(awaited(tx.Reader, a.OAuth.State), attemptLife)
		return err
	})
}

// Spend ends the attempt that an issuer's answer is for, and returns ErrStale if there is none. Call it before
// looking at who has brought the answer: one that has come to the wrong browser must be of no use if it is passed on.
func Spend(s *store.Store, answer url.Values) error {
	mark := awaited(s.Reader, answer.Get("state"))
	waiting, err := s.Marked(mark) // so that a stranger causes no write
	if waiting {
		err = s.Update(func(tx *store.Tx) (err error) {
			waiting, err = tx.Marked(mark)
			return errors.Join(err, tx.ClearMark(mark))
		})
	}
	if err == nil && !waiting {
		return ErrStale
	}
	return err
}

// Finish takes the issuer's answer, after Spend. The login is on the record before it can be used.
func (a *Attempt) Finish(ctx context.Context, s *store.Store, file *config.File, answer url.Values) error {
	client, made, err := open(s, file, a.Person, a.Server)
	if err != nil {
		return err
	}
	made.Since = call.Now()
	list := func(tx *store.Tx) error {
		return edit(tx, a.Person, func(i *index) {
			i.drop(made.Entry)
			i.Logins = append(i.Logins, made)
		})
	}
	err = client.Finish(context.WithoutCancel(ctx), a.OAuth, answer, func() error {
		return s.Update(func(tx *store.Tx) error {
			return errors.Join(list(tx), record(tx, audit.LoginMade, a.Person, a.Server, "signed in with "+a.Via))
		})
	})
	if err != nil {
		return err
	}
	// It is listed again, in case an earlier login to the same server was ended meanwhile.
	return s.Update(func(tx *store.Tx) error { return errors.Join(list(tx), restamp(tx)) })
}
