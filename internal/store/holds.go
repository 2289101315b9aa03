package store

// Holder returns the live process that holds the instance, or "".
func (tx *Tx) Holder(instance string) (string, error) {
	if owner, known := tx.holders[instance]; known {
		return owner, nil
	}
	var owner string
	if err := tx.scan([]any{&owner}, `SELECT owner FROM holds WHERE instance = ?`, instance); err != nil {
		return "", err
	}
	if owner != "" && !tx.store.Alive(owner) {
		// If it was only cut off, it must find that its turn is over.
		return "", tx.SetHolder(instance, "")
	}
	tx.holders[instance] = owner
	return owner, nil
}

// SetHolder gives the instance to a process, or with "" to nobody.
func (tx *Tx) SetHolder(instance, owner string) error {
	tx.holders[instance] = owner
	if owner == "" {
		return tx.exec(`DELETE FROM holds WHERE instance = ?`, instance)
	}
	return tx.exec(`INSERT INTO holds (instance, owner) VALUES (?, ?) ON CONFLICT (instance) DO UPDATE SET owner = excluded.owner`, instance, owner)
}

// Sending reports whether any live process is sending an agent's call to the instance.
// Previews and probes, which have no twins, do not count.
func (s *Store) Sending(instance string) (sending bool, err error) {
	err = s.each(func(row scanner) error {
		var owner string
		err := row.Scan(&owner)
		sending = sending || s.Alive(owner)
		return err
	}, `SELECT DISTINCT owner FROM calls WHERE state = 'sending' AND instance = ? AND twin <> ''`, instance)
	return sending, err
}
