package config

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// Notify says how people learn that something waits for them.
type Notify struct {
	Desktop  *bool              `json:"desktop,omitzero"`    // nil is on under run, and off under serve
	InboxURL string             `json:"inbox_url,omitempty"` // without a final slash
	Remind   *Duration          `json:"remind,omitzero"`     // nil is halfway to expiry, and 0s is never
	Slack    SlackApp           `json:"slack,omitzero"`
	Channels map[string]Channel `json:"channels,omitempty"`
}

// The names of what delivers, and shows in `status`, without an entry under channels.
const (
	DesktopChannel = "desktop"
	SlackButtons   = "slack buttons"
)

// A Channel is one place that notices go to. One of Webhook, Ntfy and Slack is set.
type Channel struct {
	Webhook  string   `json:"webhook,omitempty"` // a URL, which may hold references
	Secret   string   `json:"secret,omitempty"`  // a reference to the webhook's signing secret
	Ntfy     string   `json:"ntfy,omitempty"`    // a topic's URL, which may hold references
	Token    string   `json:"token,omitempty"`   // a reference to an ntfy access token
	Slack    string   `json:"slack,omitempty"`   // a conversation's id
	Escalate Duration `json:"escalate,omitzero"` // if set, it hears only of calls still undecided this long before they expire
}

// A SlackApp is writehold's app in one workspace.
type SlackApp struct {
	Workspace string `json:"workspace,omitempty"`
	BotToken  string `json:"bot_token,omitempty"` // a reference
	AppToken  string `json:"app_token,omitempty"` // a reference; empty means no buttons
	APIURL    string `json:"api_url,omitempty"`   // without a final slash; empty means Slack's own
}

// SlackApprover returns the approver whom a Slack identity stands for.
func (f *File) SlackApprover(workspace, user string) (string, bool) {
	if workspace == "" || user == "" || workspace != f.Notify.Slack.Workspace {
		return "", false
	}
	return f.approverWho(func(a Approver) bool { return a.Slack == user })
}

var notifyShape = object(func(k *keys, n *Notify) {
	field(k, "desktop", "Whether to show desktop notifications. Default: on under `run`, off under `serve`.",
		pointer(boolean), &n.Desktop)
	field(k, "inbox_url", "The address at which approvers reach the web inbox, for links in messages. Default: "+
		"where a gateway last served it.", baseURL, &n.InboxURL)
	field(k, "remind", "How long a call waits before its one reminder is sent. `0s` sends none. Default: half the "+
		"time until it expires.", pointer(durationOrZero), &n.Remind)
	field(k, "slack", "The Slack app that posts messages and receives button presses.", slackAppShape, &n.Slack)
	field(k, "channels",
		"Where notifications go, by name. Each channel has exactly one of `webhook`, `ntfy` and `slack`.",
		byName(channelShape), &n.Channels)
})

var channelShape = object(func(k *keys, c *Channel) {
	field(k, "webhook", "A URL to post to. It needs a `secret`.", secretURL, &c.Webhook)
	field(k, "secret", "A reference to the secret that signs each post to the webhook.", secret, &c.Secret)
	field(k, "ntfy", "The URL of an ntfy topic.", secretURL, &c.Ntfy)
	field(k, "token", "A reference to an ntfy access token.", secret, &c.Token)
	field(k, "slack", "The id of a Slack channel to which the app has been invited.",
		slackID("CGD", "a channel id", "View channel details"), &c.Slack)
	field(k, "escalate", "Tells this channel only about calls that are still undecided this long before they "+
		"expire. It does not change who may approve.", duration, &c.Escalate)
})

var slackAppShape = object(func(k *keys, s *SlackApp) {
	field(k, "workspace", "The id of your workspace. Only its users can decide calls.",
		slackID("T", "a workspace id", "the workspace's address in a browser"), &s.Workspace)
	field(k, "bot_token", "A reference to the bot token, which begins with `xoxb-`.", secret, &s.BotToken)
	field(k, "app_token",
		"A reference to the app-level token, which begins with `xapp-`. Without it, messages have no buttons.",
		secret, &s.AppToken)
	field(k, "api_url", "The address of Slack's Web API. Default: Slack's own.", baseURL, &s.APIURL)
}).requiring("workspace", "bot_token")

var slackUser = slackID("UW", "a member id", "Copy member ID in their profile")

// An id has a digit, which keeps a name such as "dana" or "general" from passing for one.
var slackIDPattern = lazyregexp.Compile(`^[A-Z]+[0-9][A-Z0-9]*$`)

// slackID takes ids only, because people can change their names and take each other's.
func slackID(initials, what, where string) shape[string] {
	return single(anyString, what, func(s string) (string, string) {
		id := strings.ToUpper(strings.TrimSpace(s))
		if slackIDPattern().MatchString(id) && strings.Contains(initials, id[:1]) {
			return id, ""
		}
		return "", fmt.Sprintf("write the id, like %s012AB3CD, and not the name: see %s", initials[:1], where)
	})
}

func (c *checker) checkNotify() {
	c.checkSlackUsers()
	if u, err := WebURL(c.Notify.Slack.APIURL); err == nil && !Confidential(u) {
		c.fail(at("notify", "slack", "api_url"), "the tokens would cross the network in the clear", "use https://")
	}
	c.checkNames(at("notify", "channels"), names(c.Notify.Channels))
	for name, channel := range c.Notify.Channels {
		c.checkChannel(name, channel)
	}
}

func (c *checker) checkChannel(name string, channel Channel) {
	path, about := at("notify", "channels", name), fmt.Sprintf("channel %q ", name)
	kinds := channel.Webhook + channel.Ntfy + channel.Slack
	switch {
	case c.damaged:
	case strings.EqualFold(name, DesktopChannel), name == SlackButtons:
		c.fail(path, about+"has the name of a built-in one", "rename it")
	case kinds == "" || kinds != cmp.Or(channel.Webhook, channel.Ntfy, channel.Slack):
		c.fail(path, about+"needs exactly one of webhook, ntfy and slack", "give each a channel of its own")
	case channel.Webhook != "" && channel.Secret == "":
		c.fail(path, about+"has no secret to sign with", "add secret: ${env:NAME}")
	case channel.Webhook == "" && channel.Secret != "", channel.Ntfy == "" && channel.Token != "":
		c.fail(path, about+"has a secret or token that it would not use", "secret is for webhook, token is for ntfy, and Slack's tokens go under notify.slack")
	case channel.Slack != "" && c.Notify.Slack.Workspace == "":
		c.fail(path, about+"needs a Slack app", "add slack: with workspace and bot_token under notify:")
	}
}

func (c *checker) checkSlackUsers() {
	owners := map[string]string{}
	for _, name := range names(c.Approvers) {
		user, path := c.Approvers[name].Slack, at("approvers", name, "slack")
		if user == "" {
			continue
		}
		if owner, ok := owners[user]; ok {
			c.fail(path, fmt.Sprintf("%q and %q are the same Slack user", owner, name), "list each user once, so that one person counts once")
		}
		owners[user] = name
		if c.Notify.Slack.AppToken == "" {
			c.warn(path, fmt.Sprintf("%q has a Slack id, but messages have no buttons", name), "add app_token under notify.slack")
		}
	}
}
