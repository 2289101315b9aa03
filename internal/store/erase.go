package store

import "time"

// eraseAny deletes some rows. It looks first, so that an idle process takes no lock.
func (s *Store) eraseAny(fromWhere string, args ...any) error {
	var found int
	if err := s.scan([]any{&found}, `SELECT 1 `+fromWhere+` LIMIT 1`, args...); err != nil || found == 0 {
		return err
	}
	return s.Update(func(tx *Tx) error { return tx.exec(`DELETE `+fromWhere, args...) })
}

// eraseExpired deletes the rows of a table whose time is up.
func (s *Store) eraseExpired(table string, now time.Time) error {
	return s.eraseAny(`FROM `+table+` WHERE expires_at <= ?`, micros(now))
}
