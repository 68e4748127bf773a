package number

import (
	"strings"
	"testing"
)

func TestAll(t *testing.T) {
	for text, want := range map[string]string{
		"1,250 and 12{,}400 and 1,\\!000,\\!000": "1250 12400 1000000",
		"$46.00, then 58, and .5.":               "46 58 0.5",
		"-7 or −3 or -$5 or (-2)":                "-7 -3 -5 -2",
		"10-15, 8 - 3, x-1, - 4":                 "10 15 8 3 1 4",
		"#### - 3/4":                             "-0.75",
		`2 2/3, 1\frac{1}{2}, \dfrac{-1}{4}`:     "8/3 1.5 -0.25",
		`\frac34 and 5 10/2`:                     "0.75 5 5",
		"2,5 and 1.250,50 and 1.000.000":         "2.5 1250.5 1000000",
		"1,2,3":                                  "1 2 3",
		"0,125 and 70 000 and 12 345":            "0.125 70000 12 345",
		"1.5e3 but 2eggs":                        "1500 2",
		"end.5 more...7":                         "5 7",
		strings.Repeat("9", 401) + " 1":          "1",
	} {
		var got []string
		for m := range All(text) {
			value, _ := m.Value(Point)
			got = append(got, Format(value))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%.50q has %v, want %s", text, got, want)
		}
	}
}

func TestParse(t *testing.T) {
	for _, text := range []string{"", "7 apples", "1 2", "1/0", "x=3", "50%"} {
		if value, ok := Parse(text, Point); ok {
			t.Errorf("%q was read as %v", text, value)
		}
	}
	for style, want := range map[Style]string{Point: "1.25", Comma: "1250"} {
		if value, _ := Parse(" € 1.250 ", style); Format(value) != want {
			t.Errorf("style %d read %v, want %s", style, value, want)
		}
	}
}

func TestInProse(t *testing.T) {
	for text, want := range map[string]string{
		"eighteen, forty-two, one two, someone, often":             "18 42 1 2",
		"two hundred and five, a thousand, twelve hundred":         "205 1000 1200",
		"three million four hundred thousand and one":              "3400001",
		"five and six, two point five, one point ahead":            "5 6 2.5 1",
		"three quarters, two-thirds, 2 fifths, one half, a third.": "0.75 2/3 0.4 0.5 1/3",
		"3 quarters, 5 third graders, a third day, half of it":     "3 5",
		"two and a half, 1 and three quarters, 2½, ¾":              "2.5 1.75 2.5 0.75",
		"2^{10}, 2^3, 5², 10⁻², -3^2, 4 squared, 2^(-1)":           "1024 8 25 0.01 -9 16 0.5",
		"2^0.5 and 9^{99999} and 1/2^3":                            "2 0.5 9 99999 0.5 3",
		`3.2 \times 10^{5}, 6x10^-2, 7 × 10⁸, 4 * 10`:              "320000 0.06 700000000 4 10",
		`0.\overline{3}, 0.1\overline{6}`:                          "1/3 1/6",
		"negative 3 is minus four, 20 minus 8, non-negative 5":     "-3 -4 20 8 5",
		"it is –5, 6–8, 7 degrees below zero":                      "-5 6 8 -7",
		"12 345, 2 125-gram bags, 1999 123":                        "12345 2 125 1999 123",
	} {
		var got []string
		for m := range InProse(text) {
			value, _ := m.Value(Point)
			got = append(got, Format(value))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q has %v, want %s", text, got, want)
		}
	}
}

func TestForeign(t *testing.T) {
	for text, want := range map[string]string{
		"十八": "18", "三百零五个。": "305", "两万五千": "25000", "zwölf.": "12", "siete": "7",
		"一共有很多人": "", "一二": "", "once more": "", "": "",
	} {
		got := ""
		if m, ok := Foreign(text); ok {
			got = Format(m.absValue())
		}
		if got != want {
			t.Errorf("%q was read as %q, want %q", text, got, want)
		}
	}
}
