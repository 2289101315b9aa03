package config

import (
	"slices"
	"strings"
)

// Lookalike returns an approver whose entry was likely meant to list an address that none lists.
func (f *File) Lookalike(address string) (approver string, found bool) {
	user, _, isAddress := strings.Cut(address, "@")
	if !isAddress {
		return "", false // subjects are often a digit apart
	}
	for _, name := range names(f.Approvers) {
		meant := func(listed string) bool {
			oneSlip := distance([]rune(listed), []rune(address)) == 1
			return strings.HasPrefix(listed, user+"@") || oneSlip && !isAnotherName(name, listed, user)
		}
		if strings.EqualFold(name, user) || slices.ContainsFunc(f.identitiesAt(nil, name), meant) {
			return name, true
		}
	}
	return "", false
}

// shortName is the most letters that a name has if replacing one commonly gives another name.
const shortName = 5

// easilyConfused are pairs of letters that look or sound alike, as in Erik and Eric.
var easilyConfused = []string{"ck", "il", "iy", "sz"}

// isAnotherName reports whether user is somebody else than the listed address that it is one slip from, as Lana is
// beside Dana. Few people mistype a first letter, and an entry's name that agrees with its address confirms the rest.
func isAnotherName(entry, listed, user string) bool {
	own, _, _ := strings.Cut(listed, "@")
	notALetter := func(r rune) bool { return r < 'a' || r > 'z' }
	if len(own) != len(user) || len(own) > shortName || strings.ContainsFunc(own+user, notALetter) {
		return false
	}
	var replaced []int
	for i := range len(own) {
		if own[i] != user[i] {
			replaced = append(replaced, i)
		}
	}
	if len(replaced) != 1 {
		return false
	}
	at := replaced[0]
	pair := string([]byte{min(own[at], user[at]), max(own[at], user[at])})
	return !slices.Contains(easilyConfused, pair) && (at == 0 || strings.EqualFold(entry, own))
}
