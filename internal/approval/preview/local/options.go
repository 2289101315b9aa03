package local

import (
	"fmt"
	"strings"
)

// A word is an argument of a command.
type word struct {
	text     string
	computed bool // it is known only when the command runs
}

// A syntax lists the options of a subcommand whose meaning is known. Those that mean the same
// are joined by |, and the first is their name. One that takes a value ends in =.
type syntax string

const (
	commitSyntax syntax = `-a|--all -i|--include -o|--only --amend --dry-run -m|--message= -F|--file=
		-C|--reuse-message|-c|--reedit-message= --author|--date|--cleanup|--trailer|--squash|-t|--template= --fixup=
		-q|--quiet|-v|--verbose|-s|--signoff|--no-signoff|-e|--edit|--no-edit|-n|--no-verify|--verify
		--allow-empty|--allow-empty-message|--reset-author|-S|--gpg-sign|--no-gpg-sign|--no-post-rewrite`
	addSyntax  syntax = `-A|--all -u|--update -f|--force -v|--verbose`
	pushSyntax syntax = `-f|--force|--force-with-lease -d|--delete --all|--branches --tags --follow-tags -n|--dry-run
		-o|--push-option= -u|--set-upstream|-q|--quiet|-v|--verbose|--progress|--no-progress|--porcelain|--atomic
		--no-verify|--verify|--force-if-includes|--signed|--no-signed|--thin|--no-thin|-4|-6`
	branchSyntax syntax = `-b|-B|-c|-C|--create|--force-create= -q|--quiet`
)

// options are the arguments of a subcommand.
type options struct {
	given    map[string]word // by name
	operands []string
}

func (o options) has(name string) bool {
	_, given := o.given[name]
	return given
}

// parse fails on whatever could change the subcommand's meaning unseen. Its error follows "because".
func (s syntax) parse(subcommand string, words []word) (o options, err error) {
	o.given = map[string]word{}
	ended := false
	for i := 0; i < len(words); i++ {
		w := words[i]
		switch {
		case w.computed && (ended || !strings.HasPrefix(w.text, "-")):
			return o, fmt.Errorf("the argument %s of git %s is known only when it runs", clip(w.text), subcommand)
		case ended || w.text == "-" || !strings.HasPrefix(w.text, "-"):
			o.operands = append(o.operands, w.text)
		case w.text == "--":
			ended = true
		default:
			wants, known := s.read(w, o.given)
			if !known {
				return o, fmt.Errorf("writehold does not follow the option %s of git %s", clip(w.text), subcommand)
			}
			if wants != "" && i+1 < len(words) {
				i++
				o.given[wants] = words[i]
			}
		}
	}
	return o, nil
}

// read notes one long option or a run of short ones. Wants names the option whose value is the next word.
func (s syntax) read(w word, given map[string]word) (wants string, known bool) {
	if strings.HasPrefix(w.text, "--") {
		option, value, hasValue := strings.Cut(w.text, "=")
		name, takesValue := s.find(option)
		given[name] = word{value, w.computed}
		if takesValue && !hasValue {
			return name, true
		}
		return "", name != ""
	}
	for i := 1; i < len(w.text); i++ {
		name, takesValue := s.find("-" + w.text[i:i+1])
		given[name] = word{w.text[i+1:], w.computed}
		switch {
		case name == "":
			return "", false
		case takesValue && i+1 == len(w.text):
			return name, true
		case takesValue || w.text[i] == 'S': // the rest is its value
			return "", true
		}
	}
	return "", true
}

func (s syntax) find(option string) (name string, takesValue bool) {
	for group := range strings.FieldsSeq(string(s)) {
		group, takesValue := strings.CutSuffix(group, "=")
		if strings.Contains("|"+group+"|", "|"+option+"|") && !strings.Contains(option, "|") {
			name, _, _ = strings.Cut(group, "|")
			return name, takesValue
		}
	}
	return "", false
}
