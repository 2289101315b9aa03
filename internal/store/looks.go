package store

import (
	"errors"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
)

// Only a gateway can reach a call's server, so an inbox asks the gateways to look at a waiting call for it.
// Questions and answers are marks whose names can be listed. They lead to warnings and decide nothing.

// A Finding is a gateway's answer.
type Finding string

// The findings.
const (
	FoundNoServer Finding = "no_server"
	FoundChanged  Finding = "changed"
	FoundNothing  Finding = "nothing" // it has the server, and saw no change or could not tell
)

const (
	questionPrefix = "look "
	answerPrefix   = "looked "
	// lookLife is how long each is kept, and so tells when it was written.
	lookLife = time.Hour
	// questionLife is how long somebody may still care for an answer.
	questionLife = 30 * time.Second
)

// A Question asks for a look at a call.
type Question struct {
	Call    string
	AskedAt time.Time
}

// AskForLook asks every gateway to look at a call.
func (tx *Tx) AskForLook(id string) error { return tx.replaceMark(questionPrefix+id, "") }

// AnswerLook says what this process found, in place of what it said before.
func (tx *Tx) AnswerLook(id string, found Finding) error {
	return tx.replaceMark(answerPrefix+id+" "+tx.store.self+" ", string(found))
}

func (tx *Tx) replaceMark(prefix, rest string) error {
	tx.Wake()
	err := tx.exec(`DELETE FROM marks WHERE id LIKE ?`, prefix+"%")
	_, setErr := tx.SetMark(Mark(prefix+rest), lookLife)
	return errors.Join(err, setErr)
}

// Questions returns those that have just been asked.
func (r Reader) Questions() (questions []Question, err error) {
	marks, err := r.marksSince(questionPrefix, call.Now().Add(-questionLife))
	for _, m := range marks {
		questions = append(questions, Question{m.rest, m.setAt})
	}
	return questions, err
}

// A LookAnswer is what one gateway last found.
type LookAnswer struct {
	Gateway string
	Finding Finding
	Current bool // it came after the latest question
}

// LookAnswers returns the answers about a call, oldest first.
func (r Reader) LookAnswers(id string) (answers []LookAnswer, err error) {
	since := call.Now().Add(-lookLife)
	asked, askedErr := r.marksSince(questionPrefix+id, since)
	marks, err := r.marksSince(answerPrefix+id+" ", since)
	for _, m := range marks {
		gateway, found, _ := strings.Cut(m.rest, " ")
		current := len(asked) == 0 || !m.setAt.Before(asked[0].setAt)
		answers = append(answers, LookAnswer{gateway, Finding(found), current})
	}
	return answers, errors.Join(askedErr, err)
}

type listedMark struct {
	rest  string // of its name, after the prefix
	setAt time.Time
}

func (r Reader) marksSince(prefix string, since time.Time) ([]listedMark, error) {
	marks, err := list(r, func(m *listedMark) []any { return []any{&m.rest, timeColumn{&m.setAt}} },
		`SELECT id, expires_at FROM marks WHERE expires_at > ? AND id LIKE ? ORDER BY expires_at`,
		micros(since.Add(lookLife)), prefix+"%")
	for i, m := range marks {
		marks[i] = listedMark{strings.TrimPrefix(m.rest, prefix), m.setAt.Add(-lookLife)}
	}
	return marks, err
}
