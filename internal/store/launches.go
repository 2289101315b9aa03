package store

// maxLaunches bounds the refused launches that are kept; the oldest make room.
const maxLaunches = 100

func launchLabel(id string) string { return "launch " + id }

// Launches returns the refused launches, oldest first.
func (r Reader) Launches() ([]Opened, error) {
	return r.opened(launchLabel, `SELECT id, sealed FROM launches ORDER BY seen_at, id`)
}

// PutLaunch keeps a refused launch, encrypted because a host may have expanded a secret into it.
func (tx *Tx) PutLaunch(l Opened) error {
	rows, err := tx.change(`INSERT INTO launches (id, seen_at, sealed) VALUES (?, ?, ?) ON CONFLICT (id) DO NOTHING`,
		l.ID, micros(tx.Now), tx.Key.Seal(launchLabel(l.ID), l.Text))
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
