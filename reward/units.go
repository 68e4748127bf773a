package reward

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// A unit is a known measure. The zero unit is none, or a thing counted, such as eggs.
type unit struct {
	kind string
	// size is in the first unit of its kind.
	size float64
	// power is 2 for an area, and 3 for a volume.
	power int
	// per is the size of the unit that divides it, as the hour does in km/h, or else 0.
	per float64
}

// Each unit's names, which may also take an s.
var units = func() map[string]unit {
	named := map[string]unit{"mph": {"length", 1609.344, 1, 3600}, "kph": {"length", 1000, 1, 3600}}
	for kind, sizes := range map[string]map[string]float64{
		"length": {
			"m meter metre 米": 1, "mm millimeter millimetre 毫米": 1e-3, "cm centimeter centimetre 厘米": 0.01,
			"km kilometer kilometre 千米 公里": 1000, "in inch inches": 0.0254, "ft foot feet": 0.3048,
			"yd yard": 0.9144, "mi mile": 1609.344, "nm nanometer nanometre": 1e-9,
		},
		"mass": {
			"g gram gramme gramm 克": 1, "mg milligram": 1e-3, "kg kilogram kilo 千克 公斤": 1000, "tonne ton": 1e6,
			"lb pound": 453.59237, "oz ounce": 28.349523125,
		},
		"time": {
			"s sec second 秒": 1, "ms millisecond": 1e-3, "min minute minuten 分钟": 60, "h hr hour stunden 小时": 3600,
			"day 天": 86400, "week": 7 * 86400, "month": 365 * 86400 / 12, "yr year": 365 * 86400,
		},
		"capacity": {
			"l liter litre": 1, "ml milliliter millilitre": 1e-3, "gal gallon": 3.785411784, "quart": 0.946352946,
			"pint": 0.473176473, "cup": 0.2365882365,
		},
		"dollars": {"$ dollar usd 美元": 1, "¢ cent": 0.01},
		"euros":   {"€ euro eur": 1},
		"pounds":  {"£ gbp": 1},
		"degrees": {"° deg degree": 1}, "radians": {"rad radian": 1},
		"celsius": {"celsius ℃": 1}, "fahrenheit": {"fahrenheit ℉": 1}, "kelvin": {"k kelvin": 1},
		"force":     {"n newton": 1, "kn": 1000},
		"energy":    {"j joule": 1, "kj kilojoule": 1000, "kwh": 3.6e6},
		"power":     {"w watt": 1, "kw kilowatt": 1000},
		"voltage":   {"v volt": 1, "kv": 1000},
		"pressure":  {"pa pascal": 1, "kpa": 1000, "atm": 101325},
		"frequency": {"hz hertz": 1, "khz": 1e3, "mhz": 1e6},
		"amount":    {"mol mole": 1, "mmol": 1e-3},
		"data":      {"byte": 1, "kb kilobyte": 1e3, "mb megabyte": 1e6, "gb gigabyte": 1e9, "tb terabyte": 1e12},
	} {
		for names, size := range sizes {
			for name := range strings.FieldsSeq(names) {
				named[name] = unit{kind, size, 1, 0}
				if len(name) > 1 && name != "in" {
					named[name+"s"] = named[name]
				}
			}
		}
	}
	return named
}()

var (
	powersBefore = map[string]int{"square": 2, "sq": 2, "cubic": 3}
	powersAfter  = []struct {
		text  string
		power int
	}{
		{"^2", 2}, {"^{2}", 2}, {"²", 2}, {"2", 2}, {" squared", 2},
		{"^3", 3}, {"^{3}", 3}, {"³", 3}, {"3", 3}, {" cubed", 3},
	}
	degreeSigns = []string{`^\circ`, `^{\circ}`, `\degree`, "°", "º"}
)

// readUnit reads the unit that opens text, and returns what follows. Where there is none, that is all of text.
func readUnit(text string) (unit, string) {
	u, rest := readSimpleUnit(text)
	if u.kind == "" {
		return u, text
	}
	for _, divides := range [...]string{"/", "per "} {
		if below, ok := strings.CutPrefix(afterMarkup(rest), divides); ok {
			if divisor, after := readSimpleUnit(afterMarkup(below)); divisor.kind != "" {
				u.per, rest = divisor.size, after
			}
		}
	}
	return u, rest
}

func readSimpleUnit(text string) (unit, string) {
	name, rest := unitName(text)
	power := max(1, powersBefore[name])
	if power > 1 {
		name, rest = unitName(afterMarkup(strings.TrimPrefix(rest, ".")))
	}
	u, known := units[name]
	if !known {
		return u, text
	}
	next, afterNext := firstWord(afterMarkup(rest))
	switch {
	case name == "in" && (next != "" || hasDigit(head(afterNext, 1))): // "5 in all"
		return unit{}, text
	case name == "second" && isNoun(next): // "4 second graders"
		return unit{}, text
	case u.kind == "degrees" && (next == "c" || next == "celsius"):
		return units["celsius"], afterNext
	case u.kind == "degrees" && (next == "f" || next == "fahrenheit"):
		return units["fahrenheit"], afterNext
	}
	u.power = power
	for _, p := range powersAfter {
		after, ok := strings.CutPrefix(strings.TrimLeft(rest, "}$"), p.text)
		if ok && !hasDigit(head(after, 1)) && (u.kind == "length" || u.kind == "time") {
			u.power, rest = p.power, after
		}
	}
	return u, rest
}

func unitName(text string) (name, rest string) {
	for _, sign := range degreeSigns {
		if rest, ok := strings.CutPrefix(text, sign); ok {
			return "°", rest
		}
	}
	first, size := utf8.DecodeRuneInString(text)
	if unicode.Is(unicode.Han, first) && len(text) >= 2*size && units[text[:2*size]].kind != "" {
		size *= 2
	}
	if first >= utf8.RuneSelf && (!isLetter(first) || unicode.Is(unicode.Han, first)) {
		return text[:size], text[size:]
	}
	return firstWord(text)
}

// vague holds the pairs of kinds that one word can name.
var vague = map[[2]string]bool{{"degrees", "celsius"}: true, {"degrees", "fahrenheit"}: true, {"mass", "pounds"}: true}

// factorTo returns how many of the other unit make one of this, or 0 if they measure different things.
// It is 1 where either says too little to differ.
func (u unit) factorTo(other unit) float64 {
	switch {
	case u.kind == "" || other.kind == "" ||
		vague[[2]string{u.kind, other.kind}] || vague[[2]string{other.kind, u.kind}]:
		return 1
	case u.kind != other.kind || u.power != other.power:
		return 0
	}
	factor := 1.0
	for range u.power {
		factor *= u.size / other.size
	}
	if u.per != 0 && other.per != 0 {
		factor *= other.per / u.per
	}
	return factor
}
