package receipt

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// A Request says which receipt to issue.
type Request struct {
	ID string
	// DiscloseTo, if set, adds the call's View, and names who asked for it on the record.
	DiscloseTo string
	// Against, if set, is a checkpoint that the reader already has, to use in place of a new one.
	Against *audit.Checkpoint
	// Archives hold the call's records, if they have left the store.
	Archives []io.Reader
}

// Issue returns a receipt's file, which it has verified.
func Issue(s *store.Store, request Request) (file []byte, err error) {
	r := &Receipt{Format: format, CallID: request.ID, PublicKey: s.Key.Public(), IssuedAt: call.Now()}
	if request.DiscloseTo != "" {
		r.View, err = disclose(s, request.ID, request.DiscloseTo)
		if err != nil {
			return nil, err
		}
	}
	// The tree comes first, so that the call has no record in it that is not read here.
	tree, err := treeFor(s, request.Against)
	if err != nil {
		return nil, err
	}
	g := &gathering{store: s, lines: map[*audit.Entry][]byte{}}
	own, err := g.recordsOf(request, tree.Seq)
	if err != nil {
		return nil, err
	}
	context, err := g.contextOf(own)
	if err != nil {
		return nil, err
	}
	proven, err := g.prove(tree, slices.Concat(own, context))
	if err != nil {
		return nil, err
	}
	r.Records, r.Context, r.Checkpoint = proven[:len(own)], proven[len(own):], tree.Checkpoint(s.Key)
	file, err = r.sign(s.Key)
	if err != nil {
		return nil, err
	}
	if _, err := Verify(bytes.NewReader(file), r.PublicKey); err != nil {
		return nil, fmt.Errorf("%w; run `writehold audit verify`", err)
	}
	return file, nil
}

// disclose returns a call's view, once the log says that it was handed out.
func disclose(s *store.Store, id, to string) (*View, error) {
	var stored []byte
	c, err := s.Call(id)
	if err == nil {
		stored, err = s.Request(c)
	}
	if err != nil && !errors.Is(err, store.ErrUnknownCall) {
		return nil, err
	}
	if stored == nil {
		return nil, errors.New("its arguments were never kept, or are past their retention; leave out --view")
	}
	payload, err := call.DecodePayload(stored)
	if err != nil {
		return nil, err
	}
	if payload.CutFrom > 0 {
		return nil, errors.New("it was refused, and its arguments were too large to be kept whole; leave out --view")
	}
	view := &View{Salt: s.Key.Salt(id), Arguments: string(payload.Arguments()), Preview: string(preview.Stored(payload).Digested())}
	return view, s.Update(func(tx *store.Tx) error {
		return tx.Record(&audit.Record{Event: audit.Disclosed, Call: call.Call{
			ID: id, Server: c.Server, Tool: c.Tool, Reason: "its arguments, preview and salt went into a receipt for " + to,
		}})
	})
}

func treeFor(s *store.Store, against *audit.Checkpoint) (audit.Tree, error) {
	tree, err := s.Tree()
	if err != nil || against == nil {
		return tree, err
	}
	if against.Size <= tree.Seq {
		tree, err = s.ReadLog(tree, against.Size, against.Size, nil)
		if err != nil || tree.Root() == against.Root {
			return tree, err
		}
	}
	return tree, errors.New("the log does not agree with that checkpoint; run `writehold audit verify --checkpoint`")
}

// A gathering collects the records of one receipt.
type gathering struct {
	store *store.Store
	lines map[*audit.Entry][]byte
}

func (g *gathering) parse(lines [][]byte) (entries []*audit.Entry, err error) {
	for _, line := range lines {
		entry, err := audit.ParseEntry(line)
		if err != nil {
			return nil, errors.New("a record cannot be read; run `writehold audit verify`")
		}
		entries, g.lines[entry] = append(entries, entry), line
	}
	return entries, nil
}

// recordsOf returns a call's records among the first size.
func (g *gathering) recordsOf(request Request, size int64) ([]*audit.Entry, error) {
	stored, storedErr := g.store.Trace(request.ID)
	archived, archiveErr := g.archivedLines(request)
	entries, parseErr := g.parse(append(stored, archived...))
	if err := cmp.Or(storedErr, archiveErr, parseErr); err != nil {
		return nil, err
	}
	later := func(e *audit.Entry) bool { return e.Seq > size }
	if request.Against != nil && slices.ContainsFunc(entries, func(e *audit.Entry) bool { return later(e) && e.Event == string(e.State) }) {
		return nil, errors.New("the call went on after that checkpoint; give a later one")
	}
	return inOrder(slices.DeleteFunc(entries, later)), nil
}

// archivedLines finds a call's records in archives, which must be whole and must reach over all of them.
func (g *gathering) archivedLines(request Request) (lines [][]byte, err error) {
	left, err := g.store.Archived(request.ID)
	if err != nil || left == nil {
		return nil, err
	}
	v := audit.NewVerifier(g.store.Key.Public())
	for _, archive := range request.Archives {
		if err := v.File(archive, func(line []byte) {
			if string(audit.CallOf(line)) == request.ID {
				lines = append(lines, bytes.Clone(line))
			}
		}); err != nil {
			return nil, fmt.Errorf("the archive does not verify: %w", err)
		}
	}
	if v.After >= left.First || v.Seq < left.Last {
		err = fmt.Errorf("it has been archived; pass --archive with each file that `writehold trace %s` names", request.ID)
	}
	return lines, err
}

func inOrder(entries []*audit.Entry) []*audit.Entry {
	slices.SortFunc(entries, func(a, b *audit.Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	return slices.CompactFunc(entries, func(a, b *audit.Entry) bool { return a.Seq == b.Seq })
}

// contextOf returns the signed grants and delegations that a call used,
// and the fewest records that say whose the signers' keys were.
func (g *gathering) contextOf(own []*audit.Entry) (context []*audit.Entry, err error) {
	used := map[string]int64{} // by the record that last names it
	for _, e := range own {
		for _, id := range append([]string{e.Grant, delegationOf(e)}, e.Exceptions...) {
			used[id] = e.Seq
		}
	}
	delete(used, "")
	for id := range used {
		lines, traceErr := g.store.Trace(id)
		granted, err := g.parse(slices.DeleteFunc(lines, func(line []byte) bool {
			h, _ := audit.HeadOf(line)
			event := string(audit.EventOf(line))
			return event != audit.Granted && event != audit.Delegated || h.Seq > used[id]
		}))
		if err := cmp.Or(traceErr, err); err != nil {
			return nil, err
		}
		context = append(context, granted...)
	}
	signed := inOrder(slices.DeleteFunc(slices.Concat(context, own), func(e *audit.Entry) bool { return len(e.Signatures) == 0 }))
	if len(signed) == 0 {
		return context, nil
	}
	known, err := g.keyRecords(signed[len(signed)-1].Seq)
	for _, e := range signed {
		for _, one := range counted(e) {
			_, relied, _ := signerOf(e, one, known) // Verify says what is wrong with it
			context = append(context, relied...)
		}
	}
	return inOrder(context), err
}

func (g *gathering) keyRecords(before int64) ([]*audit.Entry, error) {
	var lines [][]byte
	if err := g.store.VisitUnfiled(before, func(_ int64, line []byte) bool {
		if namesKeys(string(audit.EventOf(line))) {
			lines = append(lines, bytes.Clone(line))
		}
		return true
	}); err != nil {
		return nil, err
	}
	slices.Reverse(lines)
	return g.parse(lines)
}

func (g *gathering) prove(tree audit.Tree, entries []*audit.Entry) (proven []Proven, err error) {
	heads := make([]audit.Head, len(entries))
	for i, e := range entries {
		heads[i] = audit.Head{Seq: e.Seq, Hash: e.Hash}
	}
	proofs, err := g.store.Prove(tree, heads...)
	for i, proof := range proofs {
		proven = append(proven, Proven{string(g.lines[entries[i]]), proof})
	}
	return proven, err
}
