package config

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
	field(k, "read", "Files and folders that it may read.", textSet, &e.Read)
	field(k, "write", "Files and folders that it may read and change.", textSet, &e.Write)
	field(k, "env", "Variables that it gets, although they may hold secrets.", textSet, &e.Env)
	field(k, "ports", "Ports of this machine that it may connect to.", set(integer(1, 65535)), &e.Ports)
	field(k, "publish", "Ports at which this machine may reach its servers, in place of the usual ones.",
		overriding(set(integer(1, 65535))), &e.Publish)
})
