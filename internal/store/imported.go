package store

// Imported is the fate of a message that another program received.
const Imported Fate = "imported"

// AddImported stores a message that is owed nothing, as if it had been stored
// when it was sent. It reports whether its source is new.
func (tx *Tx) AddImported(source string, m Message) bool {
	m.State, m.Fate, m.StoredAt = Done, Imported, m.SentAt
	return tx.exec("INSERT INTO messages ("+messageFields+`, source) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (source) DO NOTHING`, append(m.fields(), source)...) > 0
}
