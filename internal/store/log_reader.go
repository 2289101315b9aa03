package store

import "database/sql"

const (
	// pageSize is how many records are read in one query. Short queries let the
	// write-ahead log be reset while a long export runs.
	pageSize = 20_000
	// batchBytes of them are handed over at a time.
	batchBytes = 256 << 10
	// batches is how many are being filled, waiting or being visited.
	batches = 3
)

// A logRow is a record as it is filed, and the signed head that ends with it, if any.
type logRow struct {
	seq                      int64
	callID, line, signedHead []byte
}

// A rowBatch is rows and the memory that they are in, which is used again.
type rowBatch struct {
	rows []logRow
	text []byte
}

func (b *rowBatch) keep(raw []byte) []byte {
	if raw == nil {
		return nil
	}
	b.text = append(b.text, raw...)
	return b.text[len(b.text)-len(raw):]
}

// rows visits a page of the records in (after, last]. A row is good only until
// its visit returns. Reading costs as much as hashing, so it runs ahead on another core.
func (r Reader) rows(after, last int64, visit func(*logRow) error) (err error) {
	filled, free := make(chan *rowBatch, batches), make(chan *rowBatch, batches)
	for range batches {
		free <- new(rowBatch)
	}
	var readErr error
	go func() {
		defer close(filled)
		readErr = r.readRows(after, last, free, filled)
	}()
	for b := range filled {
		if err != nil {
			continue
		}
		for i := 0; i < len(b.rows) && err == nil; i++ {
			err = visit(&b.rows[i])
		}
		b.rows, b.text = b.rows[:0], b.text[:0]
		if err == nil {
			free <- b
		} else {
			close(free)
		}
	}
	if err != nil {
		return err
	}
	return readErr
}

// readRows fills batches until the rows end or free is closed.
func (r Reader) readRows(after, last int64, free <-chan *rowBatch, filled chan<- *rowBatch) error {
	var seq int64
	var callID, line, signedHead sql.RawBytes
	var b *rowBatch
	err := r.each(func(row scanner) error {
		if b == nil {
			b = <-free
			if b == nil {
				return errEnough
			}
		}
		if err := row.Scan(&seq, &callID, &line, &signedHead); err != nil {
			return err
		}
		b.rows = append(b.rows, logRow{seq, b.keep(callID), b.keep(line), b.keep(signedHead)})
		if len(b.text) >= batchBytes {
			filled <- b
			b = nil
		}
		return nil
	}, `SELECT r.seq, r.call_id, r.line, c.line FROM records r LEFT JOIN checkpoints c ON c.seq = r.seq
		WHERE r.seq > ? AND r.seq <= ? ORDER BY r.seq LIMIT ?`, after, last, pageSize)
	if b != nil {
		filled <- b
	}
	return err
}
