package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/wire"
)

// Exec is what an agent under `writehold exec` may reach, beyond its project and the defaults.
type Exec struct {
	Read  []string `json:"read,omitempty"`
	Write []string `json:"write,omitempty"`
	Env   []string `json:"env,omitempty"`   // the names of variables that pass although they may be secrets
	Ports []int    `json:"ports,omitempty"` // of this machine's loopback, that it may connect to
	// Publish is the ports at which this machine may reach its servers; nil for those of the usual development servers.
	Publish []int `json:"publish,omitzero"`
}

var execShape = object(func(k *keys, e *Exec) {
	field(k, "read", "The files and folders that the agent may read. A path may start with `~/`, but may not have "+
		"patterns or variables.", textSet, &e.Read)
	field(k, "write", "The files and folders that the agent may also change.", textSet, &e.Write)
	field(k, "env", "The names of variables that the agent gets, even though they may hold secrets.", textSet, &e.Env)
	field(k, "ports", "The ports on this machine's loopback that the agent may connect to.",
		set(integer(1, 65535)), &e.Ports)
	field(k, "publish", "The ports at which you can open servers that the agent starts. `[]` opens none. Default: "+
		"1313, 3000 to 3003, 4173, 4200, 4321, 5173 to 5176, 6006, 8000.",
		overriding(set(integer(1, 65535))), &e.Publish)
})

// String gives the terms for a person and for the record. Equal terms give equal text.
func (e Exec) String() string {
	terms := []string{"its project"}
	keys, _ := wire.ParseObject(marshal(e)) // so that no key can be left out
	for _, key := range keys {
		terms = append(terms, key.Name+": "+string(key.Value))
	}
	return strings.Join(terms, "; ")
}

func (c *checker) checkExec() {
	for key, places := range map[string][]string{"read": c.Exec.Read, "write": c.Exec.Write} {
		for _, place := range places {
			switch path := at("exec", key, place); {
			case IsGlob(place) || strings.Contains(place, "$"):
				c.fail(path, "exec takes no patterns, variables or references, so that what is signed is what it shows",
					"name a folder, which covers all that is below it, and write ~ for your home folder")
			case slices.Contains([]string{"", "~"}, strings.TrimRight(place, "/.")) && !strings.HasPrefix(place, "."):
				c.fail(path, fmt.Sprintf("%q holds your keys and tokens", place), "name the folders in it that the agent needs")
			case strings.HasPrefix(place, "~") && !strings.HasPrefix(place, "~/"):
				c.fail(path, "~ stands only for your own home folder", "write ~/FOLDER, or the whole path")
			}
		}
	}
	for _, name := range c.Exec.Env {
		if name == "" || strings.ContainsAny(name, "=$ ") || IsGlob(name) {
			c.fail(at("exec", "env", name), "env takes the names of variables, without values or patterns",
				"write the name alone, and set it where you start exec")
		}
	}
}
