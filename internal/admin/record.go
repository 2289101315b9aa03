package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/record/evidence"
	"github.com/writehold/writehold/internal/record/receipt"
	"github.com/writehold/writehold/internal/record/report"
	"github.com/writehold/writehold/internal/store"
)

// The operations on the record. A command runs all but Report without reading
// the statements, since evidence is wanted most when a store is in trouble.
var (
	Log        = remote.Operation[uint, []string]{Name: "log", For: remote.Auditors, Run: latest}
	Trace      = remote.Operation[string, []string]{Name: "trace", For: remote.Auditors, Run: trace}
	Gaps       = remote.Operation[struct{}, Missing]{Name: "gaps", For: remote.Auditors, Run: gaps}
	Checkpoint = remote.Operation[struct{}, SignedHead]{Name: "checkpoint", For: remote.Overseers, Run: checkpoint}
	Receipt    = remote.Operation[ReceiptOrder, []byte]{Name: "receipt", For: remote.Auditors, Run: issue}
	Export     = remote.Download[Selection]{Name: "export", For: remote.Auditors, Run: export}
	Report     = remote.Download[ReportOrder]{Name: "report", For: remote.Auditors, Run: writeReport}
)

// maxRemoteLog keeps an answer within what a client takes.
const maxRemoteLog = 100_000

func latest(_ context.Context, a remote.Asker, limit uint) ([]string, error) {
	if limit > maxRemoteLog && !a.Local() {
		return nil, fmt.Errorf("a gateway lists up to %d records; `writehold audit export` prints all", maxRemoteLog)
	}
	return texts(a.Service.Store.LatestRecords(int(limit)))
}

func texts(lines [][]byte, err error) (all []string, _ error) {
	for _, line := range lines {
		all = append(all, string(line))
	}
	return all, err
}

func trace(_ context.Context, a remote.Asker, prefix string) ([]string, error) {
	id, err := a.Service.Store.FindID(prefix)
	if archived, ok := errors.AsType[*store.ArchivedCall](err); ok {
		return nil, whereArchived(a.Service.Store, archived)
	} else if err != nil {
		return nil, err
	}
	return texts(a.Service.Store.Trace(id))
}

// whereArchived returns the error that says where a call's records are.
func whereArchived(s *store.Store, c *store.ArchivedCall) error {
	snapshot, err := evidence.Signed(s)
	if err != nil {
		return err
	}
	var files []string
	for _, archive := range snapshot.Archives() {
		if archive.After < c.Last && c.First <= archive.Through {
			files = append(files, archive.File)
		}
	}
	return fmt.Errorf("call %s has been archived: its records, from %d on, are in %s; "+
		"`writehold audit receipt %[1]s --archive FILE` shows them with proofs",
		c.ID, c.First, strings.Join(files, ", "))
}

// Missing is what has left the store's record, or was lost from it.
type Missing struct {
	Archives []Archive           `json:"archives"` // oldest first
	LostEnds []authority.LostEnd `json:"lost_ends"`
}

// An Archive is one with the admin who signed for it.
type Archive struct {
	authority.Archive `json:",embed"`
	Signer            string `json:"signed_by"`
}

func gaps(_ context.Context, a remote.Asker, _ struct{}) (m Missing, err error) {
	signed := a.Snapshot
	if signed == nil {
		signed, err = evidence.Signed(a.Service.Store)
	}
	if err != nil {
		signed = new(authority.Snapshot) // if any record has left, verifying fails without the statements
	}
	for _, archive := range signed.Archives() {
		m.Archives = append(m.Archives, Archive{archive, archive.SignedBy})
	}
	m.LostEnds, err = signed.LostEnds(a.Service.Store.Reader)
	return m, err
}

// A SignedHead is a checkpoint of the whole record.
type SignedHead struct {
	Note        string    `json:"note"`
	PublicKey   string    `json:"public_key"`
	Records     int64     `json:"records"`
	Root        tlog.Hash `json:"root"`
	VerifierKey string    `json:"verifier_key"`
}

func checkpoint(_ context.Context, a remote.Asker, _ struct{}) (SignedHead, error) {
	s := a.Service.Store
	tree, err := s.Tree()
	if err != nil {
		return SignedHead{}, fmt.Errorf("nothing was signed: %w", err)
	}
	verifier, err := audit.NoteKey(s.Key.InForce().Public())
	return SignedHead{tree.Checkpoint(s.Key), s.Key.Public(), tree.Seq, tree.Root(), verifier}, err
}

// A ReceiptOrder is a receipt.Request by somebody whom the store has yet to name.
type ReceiptOrder struct {
	Prefix   string            `json:"prefix"` // of the call's id
	View     bool              `json:"view,omitzero"`
	Against  *audit.Checkpoint `json:"against,omitzero"`
	OSUser   string            `json:"-"` // who asks, on the store's own machine
	Archives []io.Reader       `json:"-"`
}

func issue(_ context.Context, a remote.Asker, order ReceiptOrder) ([]byte, error) {
	id, err := a.Service.Store.FindID(order.Prefix)
	if archived, ok := errors.AsType[*store.ArchivedCall](err); ok {
		id, err = archived.ID, nil
	}
	if err != nil {
		return nil, err
	}
	request := receipt.Request{ID: id, Against: order.Against, Archives: order.Archives}
	if order.View && a.Local() {
		request.DiscloseTo = "the system's user " + order.OSUser
	} else if order.View {
		request.DiscloseTo = fmt.Sprintf("%s (%s)", a.Name, a.Via)
	}
	file, err := receipt.Issue(a.Service.Store, request)
	if err != nil {
		return nil, fmt.Errorf("no receipt for %s: %w", id, err)
	}
	return file, nil
}

// A Selection says what to export. The zero Selection is all that is in no archive, as a file that verifies.
type Selection struct {
	Filter evidence.Filter `json:"filter"`
	CSV    bool            `json:"csv,omitzero"`
}

func export(ctx context.Context, a remote.Asker, s Selection, file io.Writer) error {
	if slices.ContainsFunc(s.Filter.Conditions, func(c evidence.Condition) bool { return c.Field.Name == "" }) {
		return errors.New("a condition names no field")
	}
	done, err := evidence.TakeTurn(ctx)
	if err != nil {
		return err
	}
	defer done()
	return evidence.Write(a.Service.Store, s.Filter, s.CSV, file)
}

// A ReportOrder says which report to write.
type ReportOrder struct {
	Period evidence.Period `json:"period"`
	Format string          `json:"format"` // markdown, html or json
}

func writeReport(ctx context.Context, a remote.Asker, order ReportOrder, file io.Writer) error {
	done, err := evidence.TakeTurn(ctx)
	if err != nil {
		return err
	}
	defer done()
	r, err := report.Make(a.Service.Store, a.Snapshot, order.Period)
	switch {
	case err != nil:
		return err
	case order.Format == "html":
		return r.HTML(file)
	case order.Format == "json":
		return json.MarshalWrite(file, r, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	}
	return r.Markdown(file)
}
