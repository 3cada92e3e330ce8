package sandbox

// Apart returns a pool with p's options and backend, but places of its own. It
// is for a sandbox that stays busy while its user needs one of p's: enough of
// those in p would leave each other no room. Its owner must close it.
func (p *Pool) Apart() *Pool {
	return &Pool{options: p.options, backends: p.backends, changed: make(chan struct{})}
}
