// The page speaks the language of assistant.language, which Chela writes into <html lang>.
//
// Each file in words/ has one catalogue for each language. A text with a value
// in it is a function, so that each language can order its sentence as it needs.

export const language = document.documentElement.lang === "zh" ? "zh" : "en";

/** For dates and numbers: the browser's own region, if it speaks the page's language. */
export const locale = navigator.languages.find((tag) => tag.startsWith(language)) ?? language;

/**
 * Picks the catalogue of the page's language. The type check fails if one lacks an entry of the English one.
 * @template Catalogue
 * @param {{en: Catalogue, zh: NoInfer<Catalogue>}} catalogues
 */
export function inLanguage(catalogues) {
  return catalogues[language];
}
