package authority

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/config"
)

// Keyholder returns the roles of an approver who has proved their key or passkey.
func (s *Snapshot) Keyholder(name string) config.Member {
	m := s.File.Listed(name)
	m.Admin, m.Auditor = s.File.IsAdmin(name), s.File.IsAuditor(name)
	return m
}

// SignedIn returns the member whom a login stands for under a policy. The
// admins who hold keys are admins here only if a group makes them so.
func SignedIn(f *config.File, login config.Login) (config.Member, error) {
	m, err := Identify(f, login)
	if err == nil && !m.Approver && !m.Auditor && !m.Admin {
		return config.Member{}, fmt.Errorf("the account %s is in no group that has a role here; "+
			"an admin lists those under sso", m.Name)
	}
	return m, err
}

// Identify is SignedIn for somebody who may have no role, and only has agents that act for them.
func Identify(f *config.File, login config.Login) (config.Member, error) {
	if f.SSO == nil || login.Issuer != f.SSO.Issuer {
		return config.Member{}, errors.New("the policy in force takes no sign-in from that issuer")
	}
	if !config.SoundIdentity(login.Identity) || login.Subject == "" {
		return config.Member{}, errors.New("the issuer's name for this account is empty, too long or has misleading characters")
	}
	if f.IsRemoved(login.Identity) || f.IsRemoved(login.Subject) {
		return config.Member{}, errors.New("this account has been removed; " +
			"an admin can take it off the policy's list under removed")
	}
	if f.IssuerOf(login.Identity) != nil {
		return config.Member{}, errors.New("the issuer's name for this account is spelt like that of another issuer's person")
	}
	name, linked := f.Linked(login.Identity)
	if !linked {
		name = f.Person(login.Identity)
		for other := range f.Approvers {
			if strings.EqualFold(other, name) {
				return config.Member{}, fmt.Errorf("%s is the name of an approver whose entry does not list it under oidc", name)
			}
		}
		if other, taken := f.Linked(login.Subject); taken {
			return config.Member{}, fmt.Errorf("this is %s's account, but their entry does not list %s under oidc", other, name)
		}
	}
	outside := func(group string) bool { return !slices.Contains(login.Groups, group) }
	theirs := func(groups []string) []string { return slices.DeleteFunc(slices.Clone(groups), outside) }
	m, approving := f.Listed(name), theirs(f.SSO.Approvers)
	if !linked && len(approving) > 0 {
		if other, alike := f.Lookalike(name); alike {
			return config.Member{}, fmt.Errorf("the account %s looks like the approver %s, who must not count twice; "+
				"an admin lists it under that entry's oidc, or gives it an entry of its own", name, other)
		}
	}
	m.Login, m.Groups = &login, slices.Concat(m.Groups, approving)
	m.Approver = linked || len(approving) > 0
	m.Auditor, m.Admin = len(theirs(f.SSO.Auditors)) > 0, len(theirs(f.SSO.Admins)) > 0
	m.Auditor = m.Auditor || linked && f.IsAuditor(name)
	return m, nil
}
