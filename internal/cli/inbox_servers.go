package cli

import (
	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/ui/tui"
)

func (a *app) definitionsPage(d *approval.Definitions, width int) (tui.Page, error) {
	snapshot, err := a.authority.Current()
	if err != nil {
		return tui.Page{}, err
	}
	review, err := setup.NewReview(a.store, snapshot, d.Server, d.Tools)
	if err != nil {
		return tui.Page{}, err
	}
	var change *setup.Change
	text := a.printed(width, func(p *app) {
		p.printReview(review)
		change = p.printProposedEdit(review)
		p.say("To change a class, or to take only some of these: writehold pins accept %s", escape.Line(d.Server))
	})
	accept := confirmed("a", "accept", reviewQuestion(review, change), func(signer signature.Signer) (string, error) {
		done, err := review.Accept(a.approvals(), signer, change)
		return done.String(), err
	})
	return tui.Page{Text: text, Actions: []tui.Action{accept}}, nil
}

func (a *app) launchPage(l *catalog.Refused, width int) tui.Page {
	text := a.printed(width, func(p *app) {
		if l.Failure != "" {
			p.say("%s is trusted, but did not start: %s\n", escape.Line(l.Server), l.Failure)
		} else {
			p.say("%s was not started, because nobody has trusted this command or address", escape.Line(l.Server))
		}
		t := p.table()
		t.launch(l.Shape)
		t.field("Folder", l.Folder)
		t.field("Fingerprint", phrase.Short(l.Shape.Fingerprint()))
		t.field("Seen", phrase.Time(l.SeenAt))
		t.end()
		if l.Failure == "" {
			p.say("\nIf you trust it, it can start. Its tools stay hidden until they are accepted here.")
		}
	})
	dismiss := confirmed("d", "dismiss", "Take it off the queue?", func(signature.Signer) (string, error) {
		return "Dismissed.", a.approvals().Dismiss(l)
	})
	if l.Failure != "" {
		return tui.Page{Text: text, Actions: []tui.Action{dismiss}}
	}
	trusting := func(everywhere bool) func(signature.Signer) (string, error) {
		return func(signer signature.Signer) (string, error) {
			return l.Server + " is trusted.", a.approvals().Trust(l, everywhere, signer)
		}
	}
	question := "Trust this launch of " + l.Server + " "
	actions := []tui.Action{confirmed("t", "trust in this folder", question+folderText(l.Folder)+"?", trusting(false))}
	if !l.Relative {
		actions = append(actions, confirmed("e", "trust everywhere", question+"in every folder?", trusting(true)))
	}
	return tui.Page{Text: text, Actions: append(actions, dismiss)}
}
