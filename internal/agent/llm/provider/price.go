package provider

import (
	"cmp"

	"chela/internal/state/models"
)

// cacheWriteFactor is the most that a provider asks for writing to its cache,
// as a multiple of the price of input.
const cacheWriteFactor = 1.25

// withCacheRates fills in the cache's rates that a price leaves out, with the
// highest that they could be.
func withCacheRates(p models.Price) *models.Price {
	p.CacheRead = cmp.Or(p.CacheRead, p.Input)
	p.CacheWrite = cmp.Or(p.CacheWrite, p.Input*cacheWriteFactor)
	return &p
}

// HighestPrice returns the price of the catalogue's most expensive model. A
// remote model whose price is unknown is counted at it.
func HighestPrice() models.Price {
	var highest models.CatalogueEntry
	for _, b := range models.Builtins() {
		for _, e := range b.Models {
			if e.Price.Output > highest.Price.Output {
				highest = e
			}
		}
	}
	return *priceOf(highest)
}

// transcriptPrice is for a transcription model, which is paid by the minute and
// reports no tokens. At some 200 tokens of text a minute it comes to 0.8 cents,
// which is above the usual 0.6.
func transcriptPrice() *models.Price { return &models.Price{Output: 40} }

// speechPrice is for a speech model, which is paid by the character. For English it comes
// to about $20 a million characters, which is above the usual $15.
func speechPrice() *models.Price { return &models.Price{Input: 60} }

// ownPrice returns the owner's price, or nil.
func ownPrice(m models.ModelConfig) *models.Price {
	if m.Price == nil {
		return nil
	}
	return withCacheRates(*m.Price)
}
