package inbox

import (
	"errors"
	"slices"
	"strconv"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
)

var errNotAdmin = errors.New("only an admin freezes and unfreezes here")

// AllFrozen reports whether there is nothing left to freeze.
func (p toolsPage) AllFrozen() bool {
	return slices.ContainsFunc(p.Freezes, authority.Freeze{}.SameScope)
}

func (s *server) freeze(v *visit, _ signature.Signer) (string, error) {
	if !v.Admin {
		return "", errNotAdmin
	}
	if err := s.Authority.Freeze(authority.Freeze{Reason: v.Name + " froze it in the inbox", Since: call.Now()}); err != nil {
		return "", err
	}
	return "Frozen. No agent's write is sent until an admin unfreezes.", nil
}

// unfreeze lifts the freeze that the page showed, which it knows by when it began.
func (s *server) unfreeze(v *visit, signer signature.Signer) (string, error) {
	if !v.Admin {
		return "", errNotAdmin
	}
	freezes := v.Snapshot.Freezes()
	i := slices.IndexFunc(freezes, func(f authority.Freeze) bool {
		return strconv.FormatInt(f.Since.UnixMicro(), 10) == v.PostForm.Get("since")
	})
	if i < 0 {
		return "", errNotAsShown
	}
	if err := s.Authority.Unfreeze(signer, freezes[i:i+1]); err != nil {
		return "", err
	}
	return "Unfrozen.", nil
}
