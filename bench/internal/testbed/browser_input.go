package testbed

import (
	"fmt"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// awaitScript tries a function at each frame for a second. It passes over a page that is still loading, which may yet move.
const awaitScript = `new Promise((resolve, reject) => {
	const deadline = performance.now() + 1000
	const attempt = () => {
		try {
			const result = !document.querySelector("[aria-busy=true]") && (%s)
			if (result) resolve(result)
			else if (performance.now() > deadline) reject("it is not so, or the page is busy")
			else setTimeout(attempt, 20)
		} catch (e) { reject(e) }
	}
	requestAnimationFrame(() => setTimeout(attempt))
})`

// centreScript scrolls to the first element of a list, and gives its centre if nothing covers that.
const centreScript = `(e => {
	if (!e || e.disabled) return null
	e.scrollIntoView({block: "nearest", inline: "nearest"})
	const box = e.getClientRects()[0], x = box.x + box.width / 2, y = box.y + box.height / 2
	return e.contains(document.elementFromPoint(x, y)) && [x, y]
})([...%s].find(e => e.checkVisibility()))`

// controlsScript lists the controls with a name. An open dialog hides the others.
const controlsScript = `[...(document.querySelector("dialog[open]") ?? document).querySelectorAll("a, button, summary, label, [role=gridcell]")]
	.filter(e => (e.ariaLabel ?? e.textContent.trim()) === %q)`

func await[T any](tab *Tab, what, script string) (value T) {
	tab.t.Helper()
	Eventually(tab.t, what, func() (err error) {
		value, err = evaluate[T](tab, fmt.Sprintf(awaitScript, script))
		return err
	})
	return value
}

// Until waits until the page has loaded, and a JavaScript condition holds.
func (tab *Tab) Until(condition string) {
	tab.t.Helper()
	await[bool](tab, condition, "Boolean("+condition+")")
}

// See waits until the page has loaded, and shows each text.
func (tab *Tab) See(texts ...string) {
	tab.t.Helper()
	for _, text := range texts {
		tab.Until(fmt.Sprintf("document.body.innerText.includes(%q)", text))
	}
}

func (tab *Tab) centre(name string) [2]float64 {
	tab.t.Helper()
	return await[[2]float64](tab, "the control "+name, fmt.Sprintf(centreScript, fmt.Sprintf(controlsScript, name)))
}

// Click clicks the first link, button or label of a name with the mouse.
func (tab *Tab) Click(name string) {
	tab.t.Helper()
	at := tab.centre(name)
	tab.do(chromedp.MouseClickXY(at[0], at[1]))
}

// DoubleClick is a slow one: the page has answered the first click, and may have moved, by the time of the second.
func (tab *Tab) DoubleClick(name, nameAfterFirst string) {
	tab.t.Helper()
	tab.Click(name)
	at := tab.centre(nameAfterFirst)
	tab.do(chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(2)))
}

// Drag presses the mouse on one control, and lets go on another that is in view with it.
func (tab *Tab) Drag(from, to string) {
	tab.t.Helper()
	tab.centre(to)
	start, end := tab.centre(from), tab.centre(to)
	tab.do(chromedp.DragAndDropXY(start[0], start[1], end[0], end[1]))
}

// Fill clicks the input with a name attribute, and types over what it holds.
func (tab *Tab) Fill(name, text string) {
	tab.t.Helper()
	at := await[[2]float64](tab, "the input "+name, fmt.Sprintf(centreScript, fmt.Sprintf("document.getElementsByName(%q)", name)))
	tab.do(chromedp.MouseClickXY(at[0], at[1]), chromedp.KeyEvent("a", chromedp.KeyModifiers(kb.ModifierCtrl)), chromedp.KeyEvent(kb.Backspace+text))
}

// Press types text, and keys such as kb.Enter, into whatever has the focus.
func (tab *Tab) Press(keys string, modifiers ...kb.Modifier) {
	tab.t.Helper()
	tab.do(chromedp.KeyEvent(keys, chromedp.KeyModifiers(modifiers...)))
}

// TabTo presses Tab until the focus is on a control with that label, text or name attribute.
func (tab *Tab) TabTo(name string) {
	tab.t.Helper()
	tab.Until("true")
	for range 200 {
		if Eval[bool](tab, fmt.Sprintf(`(e => [e.ariaLabel, e.name, e.textContent.trim()].includes(%q))(document.activeElement)`, name)) {
			return
		}
		tab.Press(kb.Tab)
	}
	tab.t.Fatalf("the Tab key does not reach %q", name)
}
