// Package browser drives headless Chromium for the tests of the page.
package browser

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// A Page is a tab. Its checks wait for up to a minute.
type Page struct {
	testing.TB
	ctx context.Context
}

// Open starts a browser with a tall window, or skips the test.
func Open(t testing.TB, address string) Page {
	browsers := []string{"chromium", "chromium-browser", "google-chrome"}
	if testing.Short() || !slices.ContainsFunc(browsers, func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	}) {
		t.Skip("needs Chromium on the PATH, and no -short")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1400, 2000))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); stopBrowser() })
	p := Page{t, ctx}
	p.Visit(address)
	return p
}

// Do runs an action in the tab.
func Do[T any](p Page, action chromedp.Action[T]) T {
	p.Helper()
	result, err := chromedp.Run(p.ctx, action)
	if err != nil {
		p.Fatal(err)
	}
	return result
}

// Visit loads an address anew, even if only its fragment is new.
func (p Page) Visit(address string) {
	Do(p, chromedp.Navigate("about:blank"))
	Do(p, chromedp.Navigate(address))
}

// Value returns a JavaScript expression as text.
func (p Page) Value(expression string) string {
	p.Helper()
	return Do(p, chromedp.Evaluate[string]("String(("+expression+"))"))
}

// Await waits until a JavaScript expression holds. One that throws, as for an element that is yet to come, does not.
func (p Page) Await(condition string) {
	p.Helper()
	holds := "(() => { try { return !!(" + condition + ") } catch (error) { return error } })()"
	for deadline := time.Now().Add(time.Minute); p.Value(holds) != "true"; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("%s is still %s\n%s", condition, p.Value(holds), p.Value("document.body.innerText"))
		}
	}
}

// Shows waits for each text.
func (p Page) Shows(texts ...string) {
	p.Helper()
	for _, text := range texts {
		p.Await(fmt.Sprintf("document.body.innerText.includes(%q)", text))
	}
}

// Lacks waits until each text is gone.
func (p Page) Lacks(texts ...string) {
	p.Helper()
	for _, text := range texts {
		p.Await(fmt.Sprintf("!document.body.innerText.includes(%q)", text))
	}
}

// Press clicks the first button or label that begins with the text.
func (p Page) Press(label string) {
	p.Helper()
	const controls = `[...document.querySelectorAll("button, label")]`
	control := fmt.Sprintf(controls+`.find(control => control.innerText.startsWith(%q))`, label)
	p.Await(control)
	p.Value(control + ".click()")
}

// Enter gives a value to the field or the list of this name.
func (p Page) Enter(name, value string) {
	p.Helper()
	field := fmt.Sprintf(`document.querySelector("[aria-label='%s']")`, name)
	p.Await(field)
	p.Value(fmt.Sprintf(`%s.value = %q, %[1]s.dispatchEvent(new Event("change"))`, field, value))
}

// Counts waits until so many elements match a selector.
func (p Page) Counts(selector string, want int) {
	p.Helper()
	p.Await(fmt.Sprintf("document.querySelectorAll(%q).length == %d", selector, want))
}
