package testbed

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// A Tab is a page in a headless Chromium of its own, which a test works as a person would.
type Tab struct {
	t         testing.TB
	ctx       context.Context
	downloads string

	mu       sync.Mutex
	requests []string
	console  []string
}

// OpenTab opens a loopback URL, and does not verify its certificate. No other host resolves.
// The test fails if a script throws, or if the page's content security policy blocks anything.
func OpenTab(t testing.TB, url string) *Tab {
	t.Helper()
	tab := &Tab{t: t, downloads: t.TempDir()}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(Program(t, "chromium")),
		chromedp.IgnoreCertErrors, chromedp.WindowSize(1280, 900), chromedp.StartTimeout(patience), chromedp.Flag("lang", "en-US"))
	for _, flag := range chromiumFlags() {
		if name, value, ok := strings.Cut(strings.TrimPrefix(flag, "--"), "="); ok {
			options = append(options, chromedp.Flag(name, value))
		} else {
			options = append(options, chromedp.Flag(name, true))
		}
	}
	// The test's own context ends before its cleanup, which still reads the page.
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(allocator, chromedp.WithListener(tab.record))
	t.Cleanup(closeTab)
	tab.ctx = ctx
	_, err := chromedp.CallBrowser(ctx, browser.SetDownloadBehavior,
		browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: tab.downloads})
	check(t, err)
	check(t, chromedp.Do(ctx))
	t.Cleanup(tab.review)
	tab.Go(url)
	return tab
}

// OpenBeside opens a URL in another tab of the same browser, which shares its cookies and local storage.
func (tab *Tab) OpenBeside(url string) *Tab {
	tab.t.Helper()
	other := &Tab{t: tab.t, downloads: tab.downloads}
	ctx, closeTab := chromedp.NewContext(tab.ctx, chromedp.WithListener(other.record))
	tab.t.Cleanup(closeTab)
	other.ctx = ctx
	check(tab.t, chromedp.Do(ctx))
	tab.t.Cleanup(other.review)
	other.Go(url)
	return other
}

func (tab *Tab) record(event any) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		tab.requests = append(tab.requests, e.Request.URL)
	case *log.EventEntryAdded:
		if e.Entry.Level == log.EntryLevelError || e.Entry.Level == log.EntryLevelWarning {
			tab.console = append(tab.console, e.Entry.Text+" "+e.Entry.URL)
		}
	case *runtime.EventExceptionThrown:
		text := e.ExceptionDetails.Text
		if thrown := e.ExceptionDetails.Exception; thrown != nil {
			text += " " + thrown.Description
		}
		tab.console = append(tab.console, text)
	case *runtime.EventConsoleAPICalled:
		words := []string{"console." + string(e.Type)}
		for _, arg := range e.Args {
			words = append(words, string(arg.Value)+arg.Description)
		}
		tab.console = append(tab.console, strings.Join(words, " "))
	}
}

func (tab *Tab) review() {
	for _, message := range tab.Console() {
		// A refused call is logged too, and many tests are about one.
		if !strings.HasPrefix(message, "Failed to load resource") {
			tab.t.Errorf("the browser's console has: %s", message)
		}
	}
	if tab.t.Failed() {
		text, err := evaluate[string](tab, `location.href + "\n" + document.body.innerText`)
		tab.t.Logf("the page at the end (%v):\n%.3000s", err, text)
	}
}

// Console has the messages so far, among them failed requests.
func (tab *Tab) Console() []string {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	return slices.Clone(tab.console)
}

// Requests has the URLs that the page has asked for so far.
func (tab *Tab) Requests() []string {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	return slices.Clone(tab.requests)
}

func run[T any](tab *Tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func evaluate[T any](tab *Tab, script string) (T, error) {
	return run(tab, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

// Eval gives the value of a JavaScript expression.
func Eval[T any](tab *Tab, script string) T {
	tab.t.Helper()
	value, err := evaluate[T](tab, script)
	check(tab.t, err)
	return value
}

func (tab *Tab) do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	_, err := run(tab, chromedp.Steps(steps...))
	check(tab.t, err)
}

// Go loads a URL afresh, as when a link is pasted into a tab.
func (tab *Tab) Go(url string) {
	tab.t.Helper()
	tab.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

// URL is what the address bar shows.
func (tab *Tab) URL() string {
	tab.t.Helper()
	return Eval[string](tab, "location.href")
}

// Resize sets the size of the page, in CSS pixels.
func (tab *Tab) Resize(width, height int64) {
	tab.t.Helper()
	tab.do(chromedp.EmulateViewport(width, height))
}

// Prefer sets the system's colour scheme: "light" or "dark".
func (tab *Tab) Prefer(scheme string) {
	tab.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	_, err := chromedp.Call(tab.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	check(tab.t, err)
}

// Screenshot writes the whole page to a PNG file.
func (tab *Tab) Screenshot(path string) {
	tab.t.Helper()
	picture, err := run(tab, chromedp.FullScreenshot(100))
	check(tab.t, err)
	writeFile(tab.t, path, string(picture))
}

// Downloaded waits for the one file whose name matches a pattern, and gives its path.
func (tab *Tab) Downloaded(pattern string) (path string) {
	tab.t.Helper()
	Eventually(tab.t, "the download of "+pattern, func() error {
		paths, err := filepath.Glob(filepath.Join(tab.downloads, pattern))
		if err != nil || len(paths) != 1 {
			return fmt.Errorf("there are %d such files (%w)", len(paths), err)
		}
		// Chromium reserves the name with an empty file.
		if info, err := os.Stat(paths[0]); err != nil || info.Size() == 0 {
			return fmt.Errorf("it is empty (%w)", err)
		}
		path = paths[0]
		return nil
	})
	return path
}
