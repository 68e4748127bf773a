package display

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// openTerminal returns a pseudo-terminal of 100 columns, and a function that closes it and returns what it was sent.
func openTerminal(t *testing.T) (terminal *os.File, sent func() string) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _ = screen.Close() })
	descriptor := int(screen.Fd())
	_ = unix.IoctlSetPointerInt(descriptor, unix.TIOCSPTLCK, 0)
	_ = unix.IoctlSetWinsize(descriptor, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 100})
	number, _ := unix.IoctlGetInt(descriptor, unix.TIOCGPTN)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	return terminal, func() string {
		_ = terminal.Close()
		text, _ := io.ReadAll(screen) // it ends with an error, once the terminal is closed
		return string(text)
	}
}

func TestTheBarStaysLiveAndItsLabelDrivesNothing(t *testing.T) {
	terminal, sent := openTerminal(t)
	out := Escaping(terminal)
	if width := Width(out); width != 100 {
		t.Errorf("the width is %d", width)
	}
	d := New(out)
	d.Counter("a\x1b]0;title\a\nb")(1, 2)
	d.Clear()
	got := sent()
	if !strings.Contains(got, "1/2") || !strings.HasSuffix(got, "\r\x1b[K") {
		t.Errorf("the bar was not drawn and cleared: %q", got)
	}
	if strings.Contains(got, "\x1b]") || strings.ContainsAny(got, "\a\n") || strings.Contains(got, `\u`) {
		t.Errorf("the terminal got %q", got)
	}
}
