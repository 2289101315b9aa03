package store

// maxLaunches bounds the refused launches that are kept; the oldest make room.
const maxLaunches = 100

// A SealedLaunch is what was kept of a refused launch.
type SealedLaunch struct {
	ID   string
	Text []byte
}

// Launches returns the refused launches, oldest first.
func (r Reader) Launches() (launches []SealedLaunch, err error) {
	err = r.each(func(row scanner) error {
		var l SealedLaunch
		err := row.Scan(&l.ID, &l.Text)
		if text, openErr := r.Key.Open("launch "+l.ID, l.Text); err == nil && openErr == nil {
			launches = append(launches, SealedLaunch{l.ID, text})
		}
		return err
	}, `SELECT id, sealed FROM launches ORDER BY seen_at, id`)
	return launches, err
}

// PutLaunch keeps a refused launch, encrypted because a host may have expanded a secret into it.
func (tx *Tx) PutLaunch(l SealedLaunch) error {
	rows, err := tx.change(`INSERT INTO launches (id, seen_at, sealed) VALUES (?, ?, ?) ON CONFLICT (id) DO NOTHING`,
		l.ID, micros(tx.Now), tx.Key.Seal("launch "+l.ID, l.Text))
	if err != nil || rows == 0 {
		return err
	}
	tx.Wake()
	return tx.exec(`DELETE FROM launches
		WHERE id NOT IN (SELECT id FROM launches ORDER BY seen_at DESC, id LIMIT ?)`, maxLaunches)
}

// DropLaunch forgets a refused launch.
func (tx *Tx) DropLaunch(id string) error {
	tx.Wake()
	return tx.exec(`DELETE FROM launches WHERE id = ?`, id)
}
