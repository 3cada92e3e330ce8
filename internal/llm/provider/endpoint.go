package provider

import (
	"chela/internal/llm"
	"chela/internal/llm/wire"
)

// Endpoint returns where a model that [Registry.Open] returned is served, for
// relaying requests that another program has written.
func (r *Registry) Endpoint(model llm.Model) (wire.Endpoint, error) {
	s, err := r.server(model.Provider)
	if err != nil {
		return wire.Endpoint{}, err
	}
	s.Model = model
	return s.Endpoint, nil
}
