// Package display shows progress to a person: live on a terminal, and as plain lines in a log.
package display

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const logEvery = 30 * time.Second

// A Display prints lines, and below them on a terminal one bar for the work at hand.
type Display struct {
	out  io.Writer
	live bool

	mu  sync.Mutex
	bar *progressbar.ProgressBar
}

// New returns a display that writes to out.
func New(out io.Writer) *Display { return &Display{out: out, live: Width(out) > 0} }

// Width returns the columns of a terminal, and 0 for anything else.
func Width(out io.Writer) int {
	if file, ok := unescaped(out).(*os.File); ok {
		width, _, _ := term.GetSize(int(file.Fd()))
		return width
	}
	return 0
}

// Printf prints a line that stays.
func (d *Display) Printf(format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.clear()
	fmt.Fprintln(d.out, Plain(fmt.Sprintf(format, args...)))
}

// Notice prints something that the user should not miss.
func (d *Display) Notice(text string) { d.Printf("Note: %s", text) }

// Status shows what is going on, on a terminal only, until the next line or bar.
func (d *Display) Status(label string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.show(label, -1)
}

// Counter returns a function that reports progress under a label.
func (d *Display) Counter(label string) func(done, total int) {
	d.Status(label)
	start := time.Now()
	lastLogged := start
	barTotal := -1
	return func(done, total int) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.live {
			if total != barTotal || d.bar == nil {
				d.show(label, total)
				barTotal = total
			}
			_ = d.bar.Set(done)
		} else if time.Since(lastLogged) > logEvery && done > 0 && done < total {
			lastLogged = time.Now()
			line := fmt.Sprintf("%s: %d of %d", label, done, total)
			if 4*done >= total { // work ends in waves, so the first results say little
				perItem := time.Since(start) / time.Duration(done)
				line += fmt.Sprintf(", about %s left", Duration(perItem*time.Duration(total-done)))
			}
			fmt.Fprintln(d.out, Line(line))
		}
	}
}

// Download returns a function that reports the bytes of a download. Nothing shows until it is called.
func (d *Display) Download() func(done, total int) {
	count := sync.OnceValue(func() func(int, int) { return d.Counter("Downloading, in MB") })
	return func(done, total int) { count()(done/1e6, total/1e6+1) }
}

// Clear removes the bar.
func (d *Display) Clear() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.clear()
}

func (d *Display) show(label string, total int) {
	d.clear()
	if !d.live {
		return
	}
	options := []progressbar.Option{
		progressbar.OptionSetWriter(unescaped(d.out)),
		progressbar.OptionSetDescription(Line(label)),
		progressbar.OptionSetWidth(16),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionSetElapsedTime(total > 0),
		progressbar.OptionSetPredictTime(total > 0),
	}
	if total > 0 {
		options = append(options, progressbar.OptionShowCount())
	}
	d.bar = progressbar.NewOptions(total, options...)
}

func (d *Display) clear() {
	if d.bar != nil {
		fmt.Fprint(unescaped(d.out), "\r\x1b[K")
		d.bar = nil
	}
}

// Duration rounds a time to what a person would say: 45s, 12m, 1h05m.
func Duration(d time.Duration) string {
	minutes := int(d.Round(time.Minute).Minutes())
	switch {
	case d < 100*time.Second:
		return fmt.Sprintf("%.0fs", d.Seconds())
	case minutes < 60:
		return fmt.Sprintf("%dm", minutes)
	}
	return fmt.Sprintf("%dh%02dm", minutes/60, minutes%60)
}

// Out returns what it writes to.
func (d *Display) Out() io.Writer { return d.out }
