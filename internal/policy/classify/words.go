package classify

import (
	"slices"
	"strings"
)

// A vocabulary is a set of lower-case words.
type vocabulary map[string]bool

func wordsOf(text string) vocabulary {
	v := vocabulary{}
	for word := range strings.FieldsSeq(text) {
		v[word] = true
	}
	return v
}

// first returns the first of words that is in v, or "".
func (v vocabulary) first(words []string) string {
	if i := slices.IndexFunc(words, func(word string) bool { return v[word] }); i >= 0 {
		return words[i]
	}
	return ""
}

func (v vocabulary) any(words []string) bool { return v.first(words) != "" }

var (
	readVerbs = wordsOf(`get list read search find describe show fetch lookup retrieve inspect view count explain diff
		compare preview estimate calculate compute browse grep ls cat whoami enumerate summarize summarise discover
		geocode whois`)
	// These read only if the description agrees: to check in is not to check.
	mildReadVerbs = wordsOf(`query check validate analyze analyse explore suggest recommend detect identify parse
		extract peek tail look wait echo ping scrape`)
	// What a description may say of a read, though no name would.
	tellingVerbs = wordsOf(`return display provide give obtain determine locate answer`)
	readNouns    = wordsOf(`status info information stats statistics details history log logs metrics summary schema
		version help health usage overview metadata docs documentation tree top`)

	// Words that are seldom anything but a verb that changes something.
	writeVerbs = wordsOf(`create add insert put upsert write edit modify alter replace rename move append prepend
		delete remove destroy drop purge erase wipe truncate prune clear clean cleanup flush reset revert restore
		rollback undo discard kill terminate teardown evict drain cordon uncordon uninstall rm del unlink mkdir
		update send submit publish unpublish resend reply notify upload save apply approve reject decline accept deny
		cancel revoke enable disable activate deactivate suspend unsuspend pause resume restart reboot stop shutdown
		assign unassign attach detach subscribe unsubscribe mark dismiss toggle manage execute exec eval evaluate
		invoke rerun retry replay install provision deprovision configure initialize init register unregister
		deregister generate regenerate rotate renew pay buy sell withdraw void finalize confirm acknowledge ack
		consume dequeue enqueue pop increment decrement incr decr mutate migrate promote demote resize unlock unblock
		ban unban mute unmute unpin unstar unfollow unarchive reopen join leave kick connect disconnect authenticate
		authorize login logout click navigate press drag hover fill ingest reindex rebuild redeploy rebase persist
		remember forget populate vacuum optimize customize allocate acquire redeem revise reorder spawn overwrite synchronize verify make`)
	// Verbs that change something and are also things to be read: run a job, get a run.
	nounVerbs = wordsOf(`set run post patch commit push pull merge fork clone checkout stash tag label comment review
		release deploy build start launch trigger schedule sync import export download copy duplicate archive close
		open lock block grant share invite follow star pin like vote order book charge refund transfer trade swap
		sign issue claim reserve capture record store change switch scale upgrade refresh complete resolve link
		forward broadcast call request dispatch use load install fix format convert expire scan test play type select
		scroll tap swipe new transition backup snapshot reply process handle trash flag rate place do perform`)

	destructiveVerbs = wordsOf(`delete remove destroy drop purge erase wipe truncate prune clear cleanup flush reset
		revert rollback discard kill terminate teardown evict drain uninstall deprovision rm del unlink revoke
		cancel void overwrite forget trash ban`)
	externalVerbs = wordsOf(`send resend publish reply forward broadcast notify invite share tweet pay charge refund
		transfer payout buy sell trade withdraw deploy push navigate`)
	inputVerbs = wordsOf(`click press type scroll hover drag tap swipe keypress navigate screenshot`)

	conjunctions = wordsOf(`and or then`)
)

func changes(word string) bool { return writeVerbs[word] || nounVerbs[word] }

func reads(word string) bool { return readVerbs[word] || mildReadVerbs[word] }

// verb returns the known verb of which word is a form (sends, sending), or "".
func verb(word string) string {
	forms := []string{word}
	if stem, ok := strings.CutSuffix(word, "s"); ok {
		forms = append(forms, stem, strings.TrimSuffix(stem, "e"), strings.TrimSuffix(stem, "ie")+"y")
	} else if stem, ok := strings.CutSuffix(word, "ing"); ok && len(stem) > 2 {
		forms = append(forms, stem, stem+"e", stem[:len(stem)-1])
	}
	for _, form := range forms {
		if changes(form) || reads(form) || tellingVerbs[form] {
			return form
		}
	}
	return ""
}
