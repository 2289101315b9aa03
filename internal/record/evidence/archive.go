package evidence

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/atomicfile"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// A Cut is the records that the next archive would hold: none, if Through is After.
type Cut struct {
	After, Through int64
	HeldBackBy     string // the stream that has yet to get the rest, if one has
}

// PlanArchive verifies the log, and returns the cut of the records before a time.
func PlanArchive(s *store.Store, snapshot *authority.Snapshot, before time.Time) (Cut, error) {
	cut := Cut{After: snapshot.ArchivedThrough(), Through: snapshot.ArchivedThrough()}
	if _, err := Verify(s, func(line []byte) error {
		if audit.SeqOf(line) == cut.Through+1 && audit.TimeOf(line).Before(before) {
			cut.Through++
		}
		return nil
	}); err != nil {
		return cut, fmt.Errorf("the record does not verify, so none of it may leave: %w", err)
	}
	for _, r := range receivers(snapshot.File.Evidence) {
		sent, err := s.Cursor(r.name)
		if err != nil {
			return cut, err
		}
		if r.stream && sent < cut.Through {
			cut.Through, cut.HeldBackBy = max(cut.After, sent), r.name
		}
	}
	return cut, nil
}

// Archive writes a cut to a new file, syncs it, reads it back, and then puts
// an admin's signature for it on the record. It deletes no record: Prune does.
func Archive(s *store.Store, a *authority.Authority, signer signature.Signer, cut Cut, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("an archive needs a new file: %w", err)
	}
	archive := authority.Archive{After: cut.After, Through: cut.Through, File: filepath.Base(path)}
	tree, err := writeCut(s, cut, file)
	err = cmp.Or(err, file.Sync(), file.Close(), atomicfile.SyncName(path))
	if err == nil {
		archive.Root = tree.Root().String()
		archive.SHA256, err = readBack(s, cut, tree, path)
	}
	if err == nil {
		err = a.Archive(signer, archive)
	}
	if err != nil && !errors.Is(err, store.ErrUnavailable) { // then the signature may be on the record after all
		os.Remove(path)
	}
	return err
}

func writeCut(s *store.Store, cut Cut, file io.Writer) (tree audit.Tree, err error) {
	out := bufio.NewWriterSize(file, 1<<20)
	whole, err := s.Tree()
	if err == nil {
		err = writeOpening(s, whole, cut.After, out)
	}
	if err == nil {
		tree, err = s.ReadLog(whole, cut.After, cut.Through, func(line []byte) error { return writeLine(out, line) })
	}
	if err != nil {
		return tree, err
	}
	return tree, cmp.Or(writeLine(out, tree.ClosingLine(s.Key)), out.Flush())
}

// writeOpening begins a file whose records follow the given one.
func writeOpening(s *store.Store, whole audit.Tree, after int64, out *bufio.Writer) error {
	if after == 0 {
		return nil
	}
	before, err := s.ReadLog(whole, after, after, nil)
	if err != nil {
		return err
	}
	return writeLine(out, before.OpeningLine(s.Key))
}

func writeLine(out *bufio.Writer, line []byte) error {
	out.Write(line) // its error stays
	return out.WriteByte('\n')
}

func readBack(s *store.Store, cut Cut, tree audit.Tree, path string) (digest string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum, v := sha256.New(), audit.NewVerifier(s.Key.Public())
	if err := v.File(io.TeeReader(file, sum)); err != nil {
		return "", fmt.Errorf("the archive does not verify when it is read back: %w", err)
	}
	if v.After != cut.After || v.Head != tree.Head {
		return "", errors.New("the archive holds other records when it is read back")
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// Prune deletes the records that are in archives and that nothing reads any more.
func Prune(s *store.Store, snapshot *authority.Snapshot, now time.Time) (removed int64, err error) {
	return s.Prune(snapshot.ArchivedThrough(), now.Add(-memory(snapshot.File)))
}

// minMemory outlasts the gate's memory of rejections, and of a twin that has just run.
const minMemory = time.Hour

// memory returns how long after its end a call may still bear on another.
func memory(file *config.File) time.Duration {
	longest := max(config.Duration(minMemory), file.ApprovalFor("", config.Approval{}).Expires)
	for _, server := range file.Servers {
		longest = max(longest, server.Approval.Expires)
	}
	for _, rule := range file.Rules {
		longest = max(longest, rule.Expires)
	}
	return time.Duration(longest)
}
