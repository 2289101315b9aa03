package logins

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// Path is that of the page on which people connect their accounts.
const Path = "/logins"

// A link signs one person in to that page, once.
type link struct {
	Code    string    `json:"code"`
	By      string    `json:"by"`
	Expires time.Time `json:"expires"`
}

// NewLink returns the code of a link for a person, and voids their last. By is who makes it.
func NewLink(s *store.Store, person, by string, expires time.Time) (code string, err error) {
	person, code = strings.ToLower(person), rand.Text()
	return code, s.Update(func(tx *store.Tx) error {
		return errors.Join(edit(tx, person, func(i *index) { i.Link = &link{code, by, expires} }),
			record(tx, audit.LoginLinkMade, person, "", "by "+by))
	})
}

var errLink = errors.New("this link is not for that name, or has been used, or has expired; " +
	"if somebody told you to type a name that is not yours, they are after your account")

// UseLink spends a person's link, and returns who made it. A link does not say whose it is: whoever opens it gives
// their own name, so one that has been passed on does not put their account under somebody else's.
func UseLink(s *store.Store, person, code string) (by string, err error) {
	person = strings.ToLower(person)
	check := func(r store.Reader) error {
		kept, err := read[index](r, indexEntry(person))
		switch l := kept.Link; {
		case err != nil:
			return err
		case l == nil || subtle.ConstantTimeCompare([]byte(l.Code), []byte(code)) != 1 || !call.Now().Before(l.Expires):
			return errLink
		}
		by = kept.Link.By
		return nil
	}
	if err := check(s.Reader); err != nil { // so that a stranger causes no write
		return "", err
	}
	err = s.Update(func(tx *store.Tx) error {
		if err := check(tx.Reader); err != nil {
			return err
		}
		return edit(tx, person, func(i *index) { i.Link = nil })
	})
	return by, err
}
