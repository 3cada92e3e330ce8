package budget

import (
	"slices"
	"strings"

	"chela/internal/agent/llm"
	"chela/internal/agent/llm/provider"
	"chela/internal/state/config"
	"chela/internal/state/models"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// The starts of the marks for a model's name.
const (
	unpricedMark = "unpriced: "      // a call to it was counted at the highest price
	toldMark     = "told unpriced: " // and an owner has heard of that
)

// Unpriced reports whether a model costs money and nothing says how much.
func Unpriced(model llm.Model) bool { return model.Price == nil && !model.Local }

// PriceAdvice says how to give the price of a model, which ref names as provider/id.
func PriceAdvice(ref string, l phrase.Language) string {
	name, id, _ := strings.Cut(ref, "/")
	return l.Say("budget.price_advice", id, name)
}

// PriceNotices returns what to tell an owner of the models that have been
// counted at the highest price, in any group. It names each model only once.
func PriceNotices(s *store.Store, settings *config.Config) ([]string, error) {
	untold, err := store.Get(s, func(tx *store.Tx) []string {
		told := tx.Marks(toldMark)
		return slices.DeleteFunc(tx.Marks(unpricedMark), func(ref string) bool {
			return slices.Contains(told, ref) || hasPrice(settings, ref)
		})
	})
	if err != nil || len(untold) == 0 {
		return nil, err
	}
	var notices []string
	err = s.Write(func(tx *store.Tx) {
		for _, ref := range untold {
			if tx.Mark(toldMark + ref) { // or else another run was quicker
				notices = append(notices, priceNotice(ref, settings.Assistant.Language))
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return notices, nil
}

func priceNotice(ref string, l phrase.Language) string {
	highest := provider.HighestPrice()
	return l.Say("budget.price_unknown", ref, highest.Input, highest.Output, PriceAdvice(ref, l))
}

func hasPrice(settings *config.Config, ref string) bool {
	name, id, _ := strings.Cut(ref, "/")
	return slices.ContainsFunc(settings.Providers[name].Models, func(m models.ModelConfig) bool {
		return m.ID == id && m.Price != nil
	})
}
