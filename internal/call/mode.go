package call

// The modes of a server.
const (
	Enforced = "enforced" // as far as writehold can tell, nothing writes to it except through the gate
	Advisory = "advisory" // calls through writehold are gated, but there may be a way round
)

// A Cause is why a server is advisory. The empty one stands for enforced.
type Cause string

// The causes that lie in the policy.
const (
	CauseIntents            Cause = "intents"
	CauseNoWriteCredential  Cause = "no_write_credential"
	CauseStandingCredential Cause = "standing_credential"
	CauseSharedCredential   Cause = "shared_credential"
	CauseReadableSecret     Cause = "readable_secret"
	CauseUnsandboxedChild   Cause = "unsandboxed_child"
	CauseUnopened           Cause = "unopened"
	CauseExposedSecret      Cause = "exposed_secret"
	CauseListedPort         Cause = "listed_port"
)

// The causes that lie in how writehold runs.
const (
	CauseNotServing  Cause = "not_serving"
	CauseRun         Cause = "run"
	CauseAnonymous   Cause = "anonymous"
	CauseSameUser    Cause = "same_user"
	CauseUnknownUser Cause = "unknown_user"
)

// Mode returns Enforced or Advisory.
func (c Cause) Mode() string {
	if c == "" {
		return Enforced
	}
	return Advisory
}

// Text says for a person why the mode is what it is.
func (c Cause) Text() string {
	switch c {
	case "":
		return "the agent has no write credential for it, and can write only through writehold, as far as that can tell"
	case CauseIntents:
		return "the agent runs these calls itself after asking, so writehold cannot stop one that does not ask"
	case CauseNoWriteCredential:
		return "its entry has no credentials.write, so writehold cannot tell who else is able to write to it"
	case CauseStandingCredential:
		return "its entry gives it a credential at all times, or refers to a value that may be one"
	case CauseSharedCredential:
		return "its write credential, or one as strong, also serves reads or stage calls, or is given to a server's launch"
	case CauseReadableSecret:
		return "every user of the machine can read the file with the store's key, or with a secret that obtains its write credential"
	case CauseUnsandboxedChild:
		return "a server of the policy is a program without a sandbox, which can read whatever writehold can"
	case CauseUnopened:
		return "writehold does not open its connections, so it checks no request in them"
	case CauseExposedSecret:
		return "an agent under `writehold exec` can read its credential, in a variable or a file"
	case CauseListedPort:
		return "an agent under `writehold exec` can reach it directly, through a port that exec.ports lists"
	case CauseNotServing:
		return "no `writehold serve` or `writehold exec` is running on this store"
	case CauseRun:
		return "a host runs writehold as the agent's own OS user, who can read the credential"
	case CauseAnonymous:
		return "`serve --anonymous` lets any local program call"
	case CauseSameUser:
		return "an agent has called as writehold's own OS user or as root, who can read the credential"
	case CauseUnknownUser:
		return "an agent has called from this machine, and its OS user could not be told"
	}
	return string(c) // of a newer writehold
}

// ModeReason says for a person why the call has its mode. It is empty for a
// call that was recorded without a cause.
func (c Call) ModeReason() string {
	if c.Mode != c.ModeCause.Mode() {
		return ""
	}
	return c.ModeCause.Text()
}

// Weaken makes the call advisory, unless cause is empty or it is so already.
func (c *Call) Weaken(cause Cause) {
	if cause != "" && c.Mode != Advisory {
		c.Mode, c.ModeCause = Advisory, cause
	}
}
