package store

func laptopLabel(id string) string { return "laptop " + id }

// Laptop returns what is kept of one laptop of the fleet, or nil.
func (r Reader) Laptop(id string) ([]byte, error) {
	return r.sealed(laptopLabel(id), `SELECT sealed FROM laptops WHERE id = ?`, id)
}

// Laptops returns what is kept of them all.
func (r Reader) Laptops() ([]Opened, error) {
	return r.opened(laptopLabel, `SELECT id, sealed FROM laptops ORDER BY id`)
}

// PutLaptop replaces what is kept of a laptop.
func (tx *Tx) PutLaptop(id string, text []byte) error {
	return tx.exec(`INSERT INTO laptops (id, sealed) VALUES (?, ?)
		ON CONFLICT (id) DO UPDATE SET sealed = excluded.sealed`,
		id, tx.Key.Seal(laptopLabel(id), text))
}

// HasLaptops reports whether any has ever joined.
func (r Reader) HasLaptops() bool {
	id, err := value[string](r, `SELECT id FROM laptops LIMIT 1`)
	return err == nil && id != ""
}
