package channel

// LookUp finds a value once, and keeps it in known. What the service refuses to
// show is the zero value, and is not asked for again.
func LookUp[K comparable, V any](known map[K]V, key K, find func() (V, error)) (V, error) {
	value, ok := known[key]
	if ok {
		return value, nil
	}
	value, err := find()
	if err != nil && !Refused(err) {
		return value, err
	}
	known[key] = value
	return value, nil
}
