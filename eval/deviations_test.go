package eval

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
)

// The figures are scikit-learn 1.9.1's mean_absolute_error and median_absolute_error, and NumPy's median.
func TestDeviationsAgreeWithScikitLearn(t *testing.T) {
	d := NewDeviations(answering("10>It is 12.", `200>\boxed{150}`, "-4>-4", "0>3", "5 kg>5500 g", "7>7 or 8", "7>"))
	for i, pair := range [][2]float64{{*d.MeanAbsolute, 11.1}, {*d.MedianAbsolute, 2}, {*d.MedianRelative, 0.15}} {
		if math.Abs(pair[0]-pair[1]) > 1e-12 {
			t.Errorf("figure %d is %v, want %v", i, pair[0], pair[1])
		}
	}
	if d.N != 5 || d.NoNumber != 2 {
		t.Errorf("got %+v", d)
	}
}

func TestDeviationsAtTheEdges(t *testing.T) {
	if d := NewDeviations(answering("1>1", "Paris>1")); d != nil {
		t.Errorf("a task with text among its golds has %+v", d)
	}
	if d := NewDeviations(answering("1>")); d.NoNumber != 1 || d.MeanAbsolute != nil || d.MedianRelative != nil {
		t.Errorf("no number gave %+v", d)
	}
	if _, err := json.Marshal(NewDeviations(answering("1>"+strings.Repeat("9", 320), "1e-200>1e200"))); err != nil {
		t.Error(err)
	}
}
