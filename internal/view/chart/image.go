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
var palette = []color.NRGBA{{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255}, {230, 159, 0, 255}, {86, 180, 233, 255}}

// Image draws the runs over each other, as "png" or "svg": each step faintly, under its moving mean.
func Image(runs []Run, format string) ([]byte, error) {
	all := panels(runs)
	tiles := draw.Tiles{Rows: (len(all) + 1) / 2, Cols: 2, PadX: 24, PadY: 18, PadTop: 12, PadBottom: 12, PadLeft: 12, PadRight: 18}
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
	return marked(image.Bytes(), format), nil
}

func (p panel) plot(runs []Run, withLegend bool) (*plot.Plot, error) {
	drawn := plot.New()
	drawn.Title.Text, drawn.X.Label.Text, drawn.X.Tick.Marker = display.Line(p.title), "step", plot.TickerFunc(wholeSteps)
	for _, f := range []*font.Font{&drawn.Title.TextStyle.Font, &drawn.X.Label.TextStyle.Font, &drawn.X.Tick.Label.Font, &drawn.Y.Tick.Label.Font, &drawn.Legend.TextStyle.Font} {
		f.Variant, f.Size = "Sans", 10
	}
	drawn.Title.TextStyle.Font.Size = 13
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.Gray{225}
	drawn.Add(grid)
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
		mean := &plotter.Line{XYs: points(c.steps, smooth(c.values)), LineStyle: draw.LineStyle{Color: strong, Width: 2}}
		raw.Color, dots.GlyphStyle = faint, draw.GlyphStyle{Color: faint, Radius: 1.5, Shape: draw.CircleGlyph{}}
		if drawn.Add(raw, dots, mean); withLegend {
			drawn.Legend.Add(display.Line(runs[i].Name), mean)
		}
	}
	drawn.X.Min, drawn.Y.Min, drawn.Y.Max = 0, min(0, drawn.Y.Min), max(1, drawn.Y.Max)
	return drawn, nil
}

func points(steps, values []float64) plotter.XYs {
	xys := make(plotter.XYs, len(values))
	for i, value := range values {
		xys[i] = plotter.XY{X: steps[i], Y: value}
	}
	return xys
}

// wholeSteps ticks at 1, 2 or 5 times a power of ten.
func wholeSteps(_, last float64) (ticks []plot.Tick) {
	gap := math.Pow(10, max(0, math.Floor(math.Log10(last/6))))
	for _, factor := range []float64{2, 2.5, 2} {
		if last/gap > 6 {
			gap *= factor
		}
	}
	for step := 0.0; step <= last; step += gap {
		ticks = append(ticks, plot.Tick{Value: step, Label: strconv.Itoa(int(step))})
	}
	return ticks
}
