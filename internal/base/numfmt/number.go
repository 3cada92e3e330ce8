package numfmt

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/nfp"
)

// precision is how many digits of a number a spreadsheet shows. The rest is the noise of binary fractions.
const precision = 15

func general(value float64) string {
	text := strconv.FormatFloat(value, 'G', precision, 64)
	if size := math.Abs(value); size < 1e-9 || size >= 1e15 {
		return text
	}
	rounded, _ := strconv.ParseFloat(text, 64) // it was just written as a number
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// round returns the digits before and after the point. Halves round up, as in a spreadsheet.
func round(value float64, decimals int) (whole, fraction string) {
	exact, ok := new(big.Rat).SetString(strconv.FormatFloat(value, 'e', precision-1, 64))
	if !ok {
		return general(value), ""
	}
	whole, fraction, _ = strings.Cut(exact.FloatString(decimals), ".")
	return whole, fraction
}

func isDigits(t nfp.Token) bool {
	return t.TType == nfp.TokenTypeZeroPlaceHolder || t.TType == nfp.TokenTypeHashPlaceHolder ||
		t.TType == nfp.TokenTypeDigitalPlaceHolder
}

// digits returns the section's placeholders, such as ##0.
func (s section) digits() string {
	var all strings.Builder
	for _, t := range s {
		if isDigits(t) {
			all.WriteString(t.TValue)
		}
	}
	return all.String()
}

// cut returns what is before and after the first token of a kind.
func (s section) cut(kind string) (before, after section) {
	if i := s.index(kind); i >= 0 {
		return s[:i], s[i+1:]
	}
	return s, nil
}

// number shows a value that is not negative.
func (s section) number(value float64) string {
	s, value = s.scale(value)
	switch {
	case s.has(nfp.TokenTypeGeneral):
		s = slices.Clone(s)
		s[s.index(nfp.TokenTypeGeneral)] = nfp.Token{TType: nfp.TokenTypeLiteral, TValue: general(value)}
		return s.literals()
	case s.digits() == "":
		return s.literals()
	case s.has(nfp.TokenTypeFraction):
		return s.fraction(value)
	case s.has(nfp.TokenTypeExponential):
		return s.scientific(value)
	}
	return s.fixed(value)
}

// scale applies percent signs, and the commas after the last digit, each of which
// divides by a thousand. It returns the section without those commas.
func (s section) scale(value float64) (section, float64) {
	var kept section
	afterComma := false
	for i, t := range s {
		beforeDigits := i+1 < len(s) && isDigits(s[i+1])
		afterComma = t.TValue == "," && !beforeDigits && (afterComma || t.TType == nfp.TokenTypeThousandsSeparator)
		if afterComma {
			value /= 1000
			continue
		}
		if t.TType == nfp.TokenTypePercent {
			value *= 100
		}
		kept = append(kept, t)
	}
	return kept, value
}

func (s section) fixed(value float64) string {
	before, after := s.cut(nfp.TokenTypeDecimalPoint)
	whole, fraction := round(value, len(after.digits()))
	required := strings.LastIndexByte(after.digits(), '0') + 1
	fraction = fraction[:max(len(strings.TrimRight(fraction, "0")), min(required, len(fraction)))]
	var text strings.Builder
	text.WriteString(before.fillWhole(whole))
	if fraction != "" {
		text.WriteString(".")
	}
	for _, t := range after {
		text.WriteString(literal(t))
		if isDigits(t) {
			n := min(len(t.TValue), len(fraction))
			text.WriteString(fraction[:n])
			fraction = fraction[n:]
		}
	}
	return text.String()
}

// fillWhole puts digits into the placeholders, from the right. The first placeholder takes all that are left.
func (s section) fillWhole(digits string) string {
	digits = strings.TrimLeft(digits, "0")
	required := len(strings.TrimLeft(s.digits(), "#?"))
	digits = strings.Repeat("0", max(0, required-len(digits))) + digits
	if s.has(nfp.TokenTypeThousandsSeparator) {
		for i := len(digits) - 3; i > 0; i -= 3 {
			digits = digits[:i] + "," + digits[i:]
		}
	}
	first := slices.IndexFunc(s, isDigits)
	if first < 0 {
		return s.literals() + digits
	}
	var text string
	for i, t := range slices.Backward(s) {
		text = literal(t) + text
		if !isDigits(t) {
			continue
		}
		rest := max(0, len(digits)-len(t.TValue))
		if i == first {
			rest = 0
		}
		text = digits[rest:] + text
		digits = digits[:rest]
	}
	return text
}

func (s section) scientific(value float64) string {
	mantissa, power := s.cut(nfp.TokenTypeExponential)
	before, after := mantissa.cut(nfp.TokenTypeDecimalPoint)
	step := max(1, len(before.digits())) // with ##0 the exponent is a multiple of three
	exponent := 0
	if value != 0 {
		exponent = step * int(math.Floor(math.Log10(value)/float64(step)))
	}
	if whole, _ := round(value/math.Pow10(exponent), len(after.digits())); len(whole) > step {
		exponent += step
	}
	shown := mantissa.fixed(value / math.Pow10(exponent))
	return fmt.Sprintf("%sE%+0*d%s", shown, len(power.digits())+1, exponent, power.literals())
}

func (s section) fraction(value float64) string {
	before, after := s.cut(nfp.TokenTypeFraction)
	first := slices.IndexFunc(before, isDigits)
	if first < 0 {
		return general(value)
	}
	denominator := after.denominator(value)
	numerator := math.Round(value * denominator)
	var words []string
	hasWholePart := before[first+1:].digits() != ""
	if numerator == 0 || hasWholePart && numerator >= denominator {
		words = append(words, general(math.Floor(numerator/denominator)))
		numerator = math.Mod(numerator, denominator)
	}
	if numerator > 0 {
		words = append(words, general(numerator)+"/"+general(denominator))
	}
	return before[:first].literals() + strings.Join(words, " ") + after.literals()
}

// denominator returns the one that the section names, or else the best that its placeholders have room for.
func (s section) denominator(value float64) float64 {
	if i := s.index(nfp.TokenTypeDenominator); i >= 0 {
		named, _ := strconv.ParseFloat(s[i].TValue+s.digits(), 64) // the zeros of 100 count as placeholders
		return max(named, 1)
	}
	miss := func(denominator float64) float64 {
		return math.Abs(value - math.Round(value*denominator)/denominator)
	}
	best := 1.0
	for next := 2.0; next < math.Pow10(min(len(s.digits()), 3)); next++ {
		if miss(next) < miss(best) {
			best = next
		}
	}
	return best
}
