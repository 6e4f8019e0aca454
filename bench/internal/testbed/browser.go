package testbed

import (
	"bytes"
	"context"
	"encoding/json"
	"image"
	"image/color"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

var consoleLine = regexp.MustCompile(`(?m):CONSOLE\b.*$`)

// A Page is what Chromium made of a URL.
type Page struct {
	// DOM is the document after its scripts have run.
	DOM string
	// Console has the messages, among them script errors and whatever a content security policy blocked.
	Console []string
	// Requests has the URLs that the page asked the network for.
	Requests   []string
	Screenshot image.Image
}

// Browse opens a file or loopback URL in headless Chromium, in which no other host resolves.
func Browse(t testing.TB, url string) Page {
	t.Helper()
	dir := t.TempDir()
	screenshot, netLog := filepath.Join(dir, "page.png"), filepath.Join(dir, "net.json")
	args := append(chromiumFlags(),
		"--user-data-dir="+filepath.Join(dir, "profile"), "--enable-logging=stderr", "--log-net-log="+netLog,
		"--window-size=1100,2000", "--screenshot="+screenshot, "--dump-dom")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	dom, log, err := output(exec.CommandContext(ctx, Program(t, "chromium"), append(args, url)...))
	check(t, err)
	data, err := os.ReadFile(screenshot)
	check(t, err)
	picture, err := png.Decode(bytes.NewReader(data))
	check(t, err)
	return Page{dom, consoleLine.FindAllString(log, -1), requestsIn(t, netLog), picture}
}

// chromiumFlags keep a headless browser on loopback.
func chromiumFlags() []string {
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
	}
	// Chromium does not start as root with its sandbox.
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	return flags
}

// requestsIn leaves out what the browser asked for by itself, which has no origin as its initiator.
func requestsIn(t testing.TB, netLog string) (urls []string) {
	t.Helper()
	data, err := os.ReadFile(netLog)
	check(t, err)
	var log struct {
		Events []struct {
			Params struct{ URL, Initiator string }
		}
	}
	check(t, json.Unmarshal(data, &log))
	for _, e := range log.Events {
		if p := e.Params; p.URL != "" && p.Initiator != "" && p.Initiator != "not an origin" {
			urls = append(urls, p.URL)
		}
	}
	return urls
}

// Pixels counts those of one colour in the screenshot.
func (p Page) Pixels(c color.RGBA) (n int) {
	size := p.Screenshot.Bounds().Max
	for i := range size.X * size.Y {
		if color.RGBAModel.Convert(p.Screenshot.At(i%size.X, i/size.X)) == c {
			n++
		}
	}
	return n
}
