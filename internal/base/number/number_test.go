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
