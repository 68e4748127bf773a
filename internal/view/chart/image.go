package chart

import (
	"bytes"
	"image/color"
	"math"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	_ "gonum.org/v1/plot/vg/vgimg" // registers png
	_ "gonum.org/v1/plot/vg/vgsvg" // registers svg

	"github.com/rltool/rltool/internal/base/display"
)

// Okabe and Ito's colours, which colour-blind readers can tell apart.
var palette = []color.NRGBA{
	{0, 114, 178, 255},   // blue
	{213, 94, 0, 255},    // vermilion
	{0, 158, 115, 255},   // green
	{204, 121, 167, 255}, // purple
	{230, 159, 0, 255},   // orange
	{86, 180, 233, 255},  // sky blue
}

// Image draws the runs over each other, as "png" or "svg": each step faintly, under its moving mean.
func Image(runs []Run, format string) ([]byte, error) {
	all := panels(runs)
	tiles := draw.Tiles{
		Rows:      (len(all) + 1) / 2,
		Cols:      2,
		PadX:      24,
		PadY:      18,
		PadTop:    12,
		PadBottom: 12,
		PadLeft:   12,
		PadRight:  18,
	}
	canvas, err := draw.NewFormattedCanvas(720, vg.Length(tiles.Rows)*220, format)
	if err != nil {
		return nil, err
	}
	page := draw.New(canvas)
	page.SetColor(color.White)
	page.Fill(page.Path())
	for i, p := range all {
		drawn, err := p.plot(runs, i == 0)
		if err != nil {
			return nil, err
		}
		drawn.Draw(tiles.At(page, i%2, i/2))
	}
	var image bytes.Buffer
	_, err = canvas.WriteTo(&image)
	if err != nil {
		return nil, err
	}
	return withMark(image.Bytes(), format), nil
}

func (p panel) plot(runs []Run, withLegend bool) (*plot.Plot, error) {
	drawn := newPlot(p.title)
	for i, c := range p.curves {
		if len(c.values) == 0 {
			continue
		}
		raw, dots, err := plotter.NewLinePoints(points(c.steps, c.values))
		if err != nil {
			return nil, err
		}
		strong := palette[i%len(palette)]
		faint := color.NRGBA{strong.R, strong.G, strong.B, 70}
		raw.Color = faint
		dots.GlyphStyle = draw.GlyphStyle{Color: faint, Radius: 1.5, Shape: draw.CircleGlyph{}}
		mean := &plotter.Line{
			XYs:       points(c.steps, smooth(c.values)),
			LineStyle: draw.LineStyle{Color: strong, Width: 2},
		}
		drawn.Add(raw, dots, mean)
		if withLegend {
			drawn.Legend.Add(display.Line(runs[i].Name), mean)
		}
	}
	// The axes always show step 0, and the values from 0 to 1.
	drawn.X.Min = 0
	drawn.Y.Min = min(0, drawn.Y.Min)
	drawn.Y.Max = max(1, drawn.Y.Max)
	return drawn, nil
}

// newPlot returns a plot with its labels, fonts and grid, and no curves.
func newPlot(title string) *plot.Plot {
	p := plot.New()
	p.Title.Text = display.Line(title)
	p.X.Label.Text = "step"
	p.X.Tick.Marker = plot.TickerFunc(stepTicks)
	fonts := []*font.Font{
		&p.Title.TextStyle.Font,
		&p.X.Label.TextStyle.Font,
		&p.X.Tick.Label.Font,
		&p.Y.Tick.Label.Font,
		&p.Legend.TextStyle.Font,
	}
	for _, f := range fonts {
		f.Variant = "Sans"
		f.Size = 10
	}
	p.Title.TextStyle.Font.Size = 13
	grid := plotter.NewGrid()
	grid.Vertical.Color = nil
	grid.Horizontal.Color = color.Gray{225}
	p.Add(grid)
	return p
}

func points(steps, values []float64) plotter.XYs {
	xys := make(plotter.XYs, len(values))
	for i, value := range values {
		xys[i] = plotter.XY{X: steps[i], Y: value}
	}
	return xys
}

// stepTicks puts a few ticks at whole steps. The gap between them is 1, 2 or 5 times a power of ten.
func stepTicks(_, last float64) (ticks []plot.Tick) {
	gap := math.Pow(10, max(0, math.Floor(math.Log10(last/6))))
	for _, factor := range []float64{2, 2.5, 2} { // from 1 to 2, to 5, to 10
		if last/gap > 6 {
			gap *= factor
		}
	}
	for step := 0.0; step <= last; step += gap {
		ticks = append(ticks, plot.Tick{Value: step, Label: strconv.Itoa(int(step))})
	}
	return ticks
}
