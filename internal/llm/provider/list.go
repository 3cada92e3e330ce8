package provider

import (
	"context"
	"slices"
)

// List returns the ids of the models that a provider's server offers, if it
// speaks one of OpenAI's protocols. It spends no tokens.
func (r *Registry) List(ctx context.Context, name string) ([]string, error) {
	s, err := r.server(name)
	if err != nil {
		return nil, err
	}
	s.Model.Provider = name // for the wording of errors
	ctx, cancel := context.WithTimeout(ctx, 2*askTimeout)
	defer cancel()
	var list struct {
		Data []struct {
			ID string `json:"id"`
		} `json:"data"`
	}
	err = s.Ask(ctx, s.BaseURL+"/models", nil, &list)
	var ids []string
	for _, m := range list.Data {
		ids = append(ids, m.ID)
	}
	slices.Sort(ids)
	return ids, err
}

// URLVariable returns the variable that may hold the provider's address, or "".
func (b Builtin) URLVariable() string { return b.urlVariable }

// BaseURL returns the provider's usual address.
func (b Builtin) BaseURL() string { return b.baseURL }
