package store

// Damage returns the first fault in the database's structure, or "". It reads
// the whole file.
func (tx *Tx) Damage() string {
	if fault := scalar[string](tx, "PRAGMA quick_check(1)"); fault != "ok" {
		return fault
	}
	return ""
}
