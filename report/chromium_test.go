package report_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// A browser is one tab of Chromium, driven through its DevTools pipe.
type browser struct {
	to       *os.File
	from     *bufio.Reader
	session  string
	calls    int
	loaded   bool
	requests []string
	// logged has the browser's complaints, as of a request that the page's policy stopped.
	logged []string
}

type params = map[string]any

func startChromium(t *testing.T) *browser {
	program := testutil.Program(t, "chromium")
	profile := testutil.Must(os.MkdirTemp("", "flyway-chromium"))
	args := append(strings.Fields(`--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
		--disable-component-update --disable-sync --remote-debugging-pipe --no-proxy-server`),
		"--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir="+profile, "about:blank")
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	commands, to, err := os.Pipe()
	testutil.Check(t, err)
	from, replies, err := os.Pipe()
	testutil.Check(t, err)
	cmd := exec.CommandContext(t.Context(), program, args...)
	// Chromium ends, with its children, when the pipe closes.
	cmd.ExtraFiles, cmd.Cancel, cmd.WaitDelay = []*os.File{commands, replies}, to.Close, 10*time.Second
	testutil.Check(t, cmd.Start())
	_, _ = commands.Close(), replies.Close()
	t.Cleanup(func() { _, _, _ = cmd.Wait(), from.Close(), os.RemoveAll(profile) })
	testutil.Check(t, from.SetReadDeadline(time.Now().Add(5*time.Minute)))

	b := &browser{to: to, from: bufio.NewReader(from)}
	tab := b.call(t, "Target.createTarget", params{"url": "about:blank"})
	b.session = b.call(t, "Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}).SessionID
	for _, domain := range []string{"Page", "Network", "Log"} {
		b.call(t, domain+".enable", params{})
	}
	return b
}

// hebrewRunsLeftwards checks each text that has the Hebrew of twoScripts. The words that come
// before "Design" must lie to its right.
const hebrewRunsLeftwards = `[...document.querySelectorAll(".text")].filter(e => e.textContent.includes("Design")).every(e => {
	e.style.whiteSpace = "pre"
	const left = word => {
		const range = new Range(), at = e.textContent.indexOf(word)
		range.setStart(e.firstChild, at)
		range.setEnd(e.firstChild, at + word.length)
		return range.getBoundingClientRect().left
	}
	const inOrder = left("לשלוח") > left("Design") && left("Summary") < left("English")
	e.style.whiteSpace = ""
	return inOrder
})`

// A reply has the fields of all the results that the tests read.
type reply struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value json.RawMessage }
}

func (b *browser) call(t *testing.T, method string, p params) reply {
	t.Helper()
	b.calls++
	message := params{"id": b.calls, "method": method, "params": p}
	if b.session != "" {
		message["sessionId"] = b.session
	}
	testutil.Must(b.to.Write(append(testutil.Must(json.Marshal(message)), 0)))
	for {
		if id, r := b.next(t); id == b.calls {
			return r
		}
	}
}

// next reads a reply, or notes an event.
func (b *browser) next(t *testing.T) (int, reply) {
	t.Helper()
	data, err := b.from.ReadBytes(0)
	testutil.Check(t, err)
	var m struct {
		ID     int
		Method string
		Result reply
		Error  json.RawMessage
		Params struct{ Request, Entry struct{ URL, Text string } }
	}
	testutil.Check(t, json.Unmarshal(data[:len(data)-1], &m))
	switch {
	case m.Error != nil:
		t.Fatalf("Chromium: %s", m.Error)
	case m.Method == "Page.loadEventFired":
		b.loaded = true
	case m.Method == "Network.requestWillBeSent":
		b.requests = append(b.requests, m.Params.Request.URL)
	case m.Method == "Log.entryAdded":
		b.logged = append(b.logged, m.Params.Entry.Text)
	}
	return m.ID, m.Result
}

// eval returns the value of a script as JSON.
func (b *browser) eval(t *testing.T, script string) string {
	t.Helper()
	return string(b.call(t, "Runtime.evaluate", params{"expression": script, "returnByValue": true}).Result.Value)
}

func (b *browser) open(t *testing.T, file string) {
	t.Helper()
	b.loaded, b.requests, b.logged = false, nil, nil
	for b.call(t, "Page.navigate", params{"url": "file://" + file}); !b.loaded; {
		b.next(t)
	}
}

// With FLYWAY_SCREENSHOTS set to a folder, the test leaves there each page, its
// screenshots and its printout.
func TestThePageInChromium(t *testing.T) {
	b, keep := startChromium(t), os.Getenv("FLYWAY_SCREENSHOTS")
	for name, c := range map[string]struct {
		world func(testing.TB) *world
		shows []string
	}{
		"empty":    {newWorld, []string{"Nothing needs attention"}},
		"busy":     {busy, []string{"The market has moved.", "did:web:farm.test", "As we discussed."}},
		"awkward":  {awkward, []string{"name" + markup + "[U+202E]", "title" + markup, "purpose" + markup, "key" + markup, "value" + markup, "bottom"}},
		"revising": {revising, []string{"900 days", "Expired on 25 March 2021"}},
		"twelve":   {func(t testing.TB) *world { return crowd(t, 12) }, []string{"Allotment Society 11"}},
		"hundred":  {func(t testing.TB) *world { return crowd(t, 100) }, []string{"Allotment Society 99"}},
	} {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), name)
			if keep != "" {
				file = filepath.Join(keep, name)
			}
			testutil.Check(t, os.WriteFile(file+".html", []byte(c.world(t).page()), 0o600))
			save := func(suffix, method string, p params) {
				if keep != "" {
					testutil.Check(t, os.WriteFile(file+suffix, b.call(t, method, p).Data, 0o600))
				}
			}
			holds := func(what, script string) {
				t.Helper()
				if got := b.eval(t, script); got != "true" {
					t.Errorf("%s: got %s", what, got)
				}
			}
			for _, width := range []int{390, 1280} {
				b.call(t, "Emulation.setDeviceMetricsOverride", params{"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": width < 500})
				b.open(t, file+".html")
				height := min(testutil.Must(strconv.Atoi(b.eval(t, "document.documentElement.scrollHeight"))), 8000)
				save(fmt.Sprint("-", width, ".png"), "Page.captureScreenshot", params{
					"captureBeyondViewport": true, "clip": params{"x": 0, "y": 0, "width": width, "height": height, "scale": 1},
				})

				b.call(t, "Emulation.setEmulatedMedia", params{"media": "print"})
				for _, text := range c.shows {
					holds("prints "+text, fmt.Sprintf("document.body.innerText.includes(%q)", text))
				}
				b.call(t, "Emulation.setEmulatedMedia", params{"media": ""})

				holds("a link unfolds earlier terms", `[...document.querySelectorAll(".past .version")].every(e =>
					!e.offsetHeight && (location.hash = e.id) && e.offsetHeight && (location.hash = "agenda"))`)
				b.eval(t, `document.querySelectorAll("details").forEach(d => d.open = true)`)
				holds("each paragraph runs its own way", hebrewRunsLeftwards)
				holds("no sideways scrolling", fmt.Sprint("document.documentElement.scrollWidth <= ", width))
				holds("no text cut off", `[...document.querySelectorAll(".card, .agenda > li")].every(e => e.scrollWidth <= e.clientWidth)`)
				holds("no markup of a peer's", `!document.querySelector("img, script")`)
				holds("links lead somewhere", `[...document.links].every(a => document.getElementById(a.hash.slice(1)))`)
				holds("a legible picture", `[...document.querySelectorAll("svg text")].every(e => e.getBoundingClientRect().height >= 11)`)
				if len(b.requests) != 1 || len(b.logged) > 0 {
					t.Errorf("requests: %q; complaints: %q", b.requests, b.logged)
				}
			}
			b.eval(t, `document.querySelectorAll("details").forEach(d => d.open = false)`)
			save(".pdf", "Page.printToPDF", params{})
		})
	}
}
