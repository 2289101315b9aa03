package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// Slack takes 3,000 characters in a section, and 50 blocks in a message. It also refuses blocks of more than
// about 13,000 characters in all. It does not say how it counts, so these count bytes of JSON, which are never fewer.
const (
	slackSection   = 3000
	maxSlackFields = 40
	slackMessage   = 12500
	slackFields    = 9000 // of a message; the rest is for its title, account and buttons
)

// A slackChannel posts to one conversation, and rewrites what it has posted.
type slackChannel struct {
	app          config.SlackApp
	conversation string
}

func slackClient(app config.SlackApp, options ...slack.Option) (*slack.Client, error) {
	token, err := config.Expand(app.BotToken)
	if app.APIURL != "" {
		options = append(options, slack.OptionAPIURL(app.APIURL+"/"))
	}
	return slack.New(token, append(options, slack.OptionHTTPClient(client))...), err
}

// socketClient also has the app's token, which only the process that takes presses needs.
func socketClient(app config.SlackApp) (*slack.Client, error) {
	token, tokenErr := config.Expand(app.AppToken)
	api, err := slackClient(app, slack.OptionAppLevelToken(token))
	return api, cmp.Or(tokenErr, err)
}

// checkSlack tries the tokens, and that they are the named workspace's.
func checkSlack(ctx context.Context, app config.SlackApp) error {
	api, err := socketClient(app)
	if err != nil {
		return err
	}
	bot, err := api.AuthTestContext(ctx)
	if err != nil {
		return fmt.Errorf("bot_token: %w", withoutURL(err))
	}
	if bot.TeamID != app.Workspace {
		return fmt.Errorf("bot_token is for workspace %s, and the policy names %s", bot.TeamID, app.Workspace)
	}
	if app.AppToken != "" {
		if _, _, err := api.StartSocketModeContext(ctx); err != nil {
			return fmt.Errorf("app_token: %w", withoutURL(err))
		}
	}
	return nil
}

func (s slackChannel) send(ctx context.Context, m *message) (posted string, err error) {
	api, err := slackClient(s.app)
	if err != nil {
		return "", err
	}
	content := []slack.MsgOption{
		slack.MsgOptionBlocks(slackBlocks(m)...), slack.MsgOptionText(m.title(), true), slack.MsgOptionDisableMarkdown(),
		slack.MsgOptionParse(false), slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl(),
	}
	if conversation, timestamp, rewrites := strings.Cut(m.Posted, " "); rewrites {
		_, _, _, err = api.UpdateMessageContext(ctx, conversation, timestamp, content...)
		if answer, ok := errors.AsType[slack.SlackErrorResponse](err); ok && answer.Err == "message_not_found" {
			return "", nil // somebody deleted it
		}
		return m.Posted, err
	}
	conversation, timestamp, err := api.PostMessageContext(ctx, s.conversation, content...)
	return conversation + " " + timestamp, err
}

// plainText is the only kind of text in a message, so Slack reads no markup, mention or emoji into it.
func plainText(text string) *slack.TextBlockObject {
	return &slack.TextBlockObject{Type: slack.PlainTextType, Text: text, Emoji: new(false)}
}

func section(text string) slack.Block {
	return slack.NewSectionBlock(plainText(cut(text, slackSection)), nil, nil)
}

func sizeOf(blocks ...slack.Block) int {
	text, _ := json.Marshal(blocks) // as the client encodes them
	return len(text)
}

// fitting returns the block for as much of text as room allows.
func fitting(text string, room int, block func(string) slack.Block) slack.Block {
	const shortest = 100
	limit := slackSection
	for limit > shortest && sizeOf(block(cut(text, limit))) > room {
		limit -= limit / 8
	}
	return block(cut(text, limit))
}

// fitsSlack reports whether a message can show all of the fields, uncut.
func fitsSlack(fields []string) bool {
	_, whole := fieldBlocks(fields)
	return whole
}

// fieldBlocks shows as much of the fields as Slack takes, and says what it leaves out.
func fieldBlocks(fields []string) (blocks []slack.Block, whole bool) {
	whole = true
	for i, field := range fields {
		block := fitting(field, slackFields, section)
		if i == maxSlackFields || i > 0 && sizeOf(blocks...)+sizeOf(block) > slackFields {
			return append(blocks, section("and "+phrase.Count(len(fields)-i, "more field"))), false
		}
		whole = whole && len(field) <= slackSection && sizeOf(section(field)) <= slackFields
		blocks = append(blocks, block)
	}
	return blocks, whole
}

func slackBlocks(m *message) []slack.Block {
	const maxHeader = 150
	shown, _ := fieldBlocks(fields(m.shown))
	blocks := append([]slack.Block{slack.NewHeaderBlock(plainText(cut(m.title(), maxHeader)))}, shown...)
	lines := m.lines()
	if m.buttons.withheld != nil {
		lines = append(lines, fmt.Sprintf("Approve it in the inbox or a terminal: %v.", m.buttons.withheld))
	}
	buttons := buttonBlocks(m)
	room := slackMessage - sizeOf(slices.Concat(blocks, buttons)...)
	account := fitting(strings.Join(lines, "\n"), room, func(text string) slack.Block {
		return slack.NewContextBlock("", plainText(text))
	})
	return append(append(blocks, account), buttons...)
}

func buttonBlocks(m *message) (blocks []slack.Block) {
	var actions []slack.BlockElement
	if m.buttons.approve != "" {
		approve := slack.NewButtonBlockElement(actionApprove, m.buttons.approve, plainText("Approve"))
		approve.Style = slack.StylePrimary
		if m.buttons.risky {
			approve.Confirm = slack.NewConfirmationBlockObject(plainText("This call is risky"),
				plainText("If the message does not say why, open the call in the inbox before you approve it."),
				plainText("Approve"), plainText("Cancel")).WithStyle(slack.StyleDanger)
		}
		actions = append(actions, approve)
	}
	if m.buttons.reject != "" {
		actions = append(actions, slack.NewButtonBlockElement(actionReject, m.buttons.reject, plainText("Reject")).WithStyle(slack.StyleDanger))
	}
	if m.link != "" {
		actions = append(actions, slack.NewButtonBlockElement("open", "", plainText("Open in the inbox")).WithURL(m.link))
	}
	if len(actions) > 0 {
		blocks = append(blocks, slack.NewActionBlock("", actions...))
	}
	return blocks
}
