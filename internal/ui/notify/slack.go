package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/writehold/writehold/internal/config"
)

// Slack takes 3,000 characters in a section, and 50 blocks in a message.
const (
	slackSection   = 3000
	maxSlackFields = 40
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

// fitsSlack reports whether a message can show all of the fields, uncut.
func fitsSlack(fields []string) bool {
	return len(fields) <= maxSlackFields && !slices.ContainsFunc(fields, func(field string) bool { return len(field) > slackSection })
}

func slackBlocks(m *message) []slack.Block {
	const maxHeader = 150
	blocks := []slack.Block{slack.NewHeaderBlock(plainText(cut(m.title(), maxHeader)))}
	shown := fields(m.shown)
	for _, field := range shown[:min(len(shown), maxSlackFields)] {
		blocks = append(blocks, section(field))
	}
	if len(shown) > maxSlackFields {
		blocks = append(blocks, section(fmt.Sprintf("and %d more fields", len(shown)-maxSlackFields)))
	}
	lines := m.lines()
	if m.buttons.withheld != nil {
		lines = append(lines, fmt.Sprintf("Approve it in the inbox or a terminal: %v.", m.buttons.withheld))
	}
	blocks = append(blocks, slack.NewContextBlock("", plainText(cut(strings.Join(lines, "\n"), slackSection))))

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
