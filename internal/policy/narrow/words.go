package narrow

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
)

// What the words in an argument's name say that it holds. They only shape what is suggested.
var (
	// Something to run. A rule never frees it, and never quotes it.
	programWords = strings.Fields(`command commands cmd code script sql statement statements expression function
		args argv arguments program pipeline manifest`)
	languageWords = strings.Fields(`source js javascript python py shell script run exec`)
	// Where a call reaches, or with what rights. A rule keeps to those that were seen.
	placeWords = strings.Fields(`to cc bcc from recipient recipients payee beneficiary vendor supplier account accounts
		iban email emails address phone user users username assignee assignees member channel chat team group role roles
		permission permissions scope repo repository owner org organization project workspace host server site domain url
		urls uri endpoint namespace cluster context env environment service app region bucket database db schema table
		collection resource kind method action operation op mode branch base head ref remote path paths file files
		filename dir directory folder source destination target image currency`)
	// Which one of many things a call is about, or when.
	identityWords = strings.Fields(`id ids uuid number num no invoice reference order ticket issue sha ts timestamp date
		time start end due at pr entry item row task`)
	branchWords    = strings.Fields(`branch head ref path file filename`) // and other names that have folders
	addressWords   = strings.Fields(`url urls uri href`)
	runningWords   = strings.Fields(`timeout background cwd workdir dir directory justification`)
	parameterWords = strings.Fields(`params parameters values bindings`)
	editingWords   = strings.Fields(`old new replace replacements`)
	removingWords  = strings.Fields(`delete remove rm unlink`)

	// Commands that are harmless or not by what they are aimed at, so that a rule fixes their operands.
	aimedCommands = []string{
		"rm", "rmdir", "unlink", "kill", "pkill", "killall", "chmod", "git remote", "git config",
		"docker run", "podman run",
	}
	// Commands that only print, whatever their flags are.
	printingCommands = strings.Fields(`cat echo printf head tail`)

	// Anybody can have an address at these.
	publicMail = strings.Fields(`gmail googlemail outlook hotmail live msn yahoo ymail aol icloud me mac proton
		protonmail pm gmx web mail yandex qq 163 126 zoho fastmail hey`)
)

// namesProgram does not take the code of an account or a country for something to run.
func namesProgram(name string) bool {
	isOtherCode := endsInWord(name, []string{"code"}) && len(phrase.Words(name)) > 1 && !hasWord(name, languageWords)
	return endsInWord(name, programWords) && !isOtherCode
}

func hasWord(name string, among []string) bool {
	return slices.ContainsFunc(phrase.Words(name), func(word string) bool { return slices.Contains(among, word) })
}

func endsInWord(name string, among []string) bool {
	words := phrase.Words(name)
	return len(words) > 0 && slices.Contains(among, words[len(words)-1])
}
