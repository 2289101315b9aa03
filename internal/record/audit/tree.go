package audit

import (
	"encoding/hex"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// A Tree is the right edge of the RFC 6962 tree over a log's first records,
// which is all that it takes to add more. Leaf n-1 is record n's hash, as 32 bytes.
type Tree struct {
	Head
	Edge   []tlog.Hash // the complete subtrees that make it up, largest first
	Closed []tlog.Hash // the subtrees that its last leaf completed, by level
}

// Leaf returns the tree's hash of the leaf for the record at h.
func (h Head) Leaf() tlog.Hash {
	var hash [tlog.HashSize]byte
	data, _ := hex.AppendDecode(hash[:0], []byte(h.Hash))
	return tlog.RecordHash(data)
}

func (t *Tree) grow(hash string) {
	t.Head = Head{t.Seq + 1, hash}
	node := t.Leaf()
	t.Closed = append(t.Closed[:0], node)
	for range bits.TrailingZeros64(uint64(t.Seq)) {
		last := len(t.Edge) - 1
		node = tlog.NodeHash(t.Edge[last], node)
		t.Edge, t.Closed = t.Edge[:last], append(t.Closed, node)
	}
	t.Edge = append(t.Edge, node)
}

// Root returns the hash of the whole tree, which must not be empty.
func (t Tree) Root() tlog.Hash {
	last := len(t.Edge) - 1
	root := t.Edge[last]
	for _, left := range slices.Backward(t.Edge[:last]) {
		root = tlog.NodeHash(left, root)
	}
	return root
}

// Clone returns a copy that does not change as t grows.
func (t Tree) Clone() Tree { return Tree{t.Head, slices.Clone(t.Edge), slices.Clone(t.Closed)} }
