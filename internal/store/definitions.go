package store

// Definition returns the stored text of a tool definition, or nil. Whoever
// relies on it checks it against its digest.
func (r Reader) Definition(digest string) ([]byte, error) {
	return value[[]byte](r, `SELECT json FROM definitions WHERE digest = ?`, digest)
}

// PutDefinition keeps a definition's text for good.
func (tx *Tx) PutDefinition(digest string, text []byte) error {
	return tx.exec(`INSERT INTO definitions (digest, json) VALUES (?, ?) ON CONFLICT (digest) DO NOTHING`, digest, string(text))
}

// A Sighting is a definition that an instance offers and nobody had accepted.
type Sighting struct {
	Instance, Server, Name, Digest string
}

// Sightings returns one server's sightings, by name.
func (r Reader) Sightings(server string) ([]Sighting, error) {
	return list(r, func(s *Sighting) []any { return []any{&s.Instance, &s.Server, &s.Name, &s.Digest} },
		`SELECT instance, server, name, digest FROM sightings WHERE server = ? ORDER BY name, digest`, server)
}

// PutSighting stores a sighting and reports whether it is news.
func (tx *Tx) PutSighting(s Sighting) (bool, error) {
	rows, err := tx.change(`INSERT INTO sightings (instance, name, server, digest) VALUES (?, ?, ?, ?)
		ON CONFLICT (instance, name) DO UPDATE SET digest = excluded.digest WHERE sightings.digest <> excluded.digest`,
		s.Instance, indexable(s.Name), s.Server, s.Digest)
	if rows > 0 {
		err = tx.queueNotice(NoticeDefinition, s.Server)
	}
	return rows > 0, err
}

// DropSighting forgets a sighting that no longer holds.
func (tx *Tx) DropSighting(s Sighting) error {
	return tx.exec(`DELETE FROM sightings WHERE instance = ? AND name = ? AND digest = ?`, s.Instance, indexable(s.Name), s.Digest)
}
