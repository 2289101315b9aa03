package config

import (
	"fmt"
	"slices"
)

// An Auditor may read every call and record, and signs nothing.
type Auditor struct {
	Key string `json:"key,omitempty"` // empty for an approver, whose entry says who they are
}

var auditorShape = object(func(k *keys, a *Auditor) {
	field(k, "key", "Their OpenSSH public key. Leave it out for an approver.", publicKey, &a.Key)
})

// IsAuditor reports whether the policy lists that name as an auditor's.
func (f *File) IsAuditor(name string) bool {
	_, listed := f.Auditors[name]
	return listed
}

// Keyholder returns the approver or auditor who has that public key.
func (f *File) Keyholder(key string) (name string, listed bool) {
	for name, auditor := range f.Auditors {
		if auditor.Key == key && key != "" {
			return name, true
		}
	}
	return f.KeyOwner(key)
}

// checkAuditors is given the owner of each approver's key.
func (c *checker) checkAuditors(owners map[string]string) {
	c.checkNames(at("auditors"), names(c.Auditors))
	for _, name := range names(c.Auditors) {
		key, path := c.Auditors[name].Key, at("auditors", name)
		_, approves := c.Approvers[name]
		alike := func(other string) bool { return other != name && c.Same(other, name) }
		switch owner, taken := owners[key]; {
		case approves && key != "":
			c.fail(path, fmt.Sprintf("%q is an approver, whose entry has their key", name), "write "+name+": {}")
		case approves:
		case key == "" && !c.damaged:
			c.fail(path, fmt.Sprintf("%q has no key, and is no approver", name),
				"give the line of their .pub file as key")
		case taken && key != "":
			c.fail(path, fmt.Sprintf("%q has a key that is already listed for %q", name, owner), "list each key once")
		case slices.ContainsFunc(names(c.Approvers), alike):
			c.fail(path, fmt.Sprintf("%q is another name of an approver", name), "use the name of their entry")
		}
		owners[key] = name
	}
}
