package config

// Web is how the assistant searches.
type Web struct{}

func (Web) check() error { return nil }
