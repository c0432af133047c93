package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/governance/analytics"
	"github.com/tuplegrid/tuplegrid/space"
)

// A tab is a Chromium tab that is signed in to a node's console.
type tab struct {
	t    *testing.T
	ctx  context.Context
	base string
}

func openConsole(t *testing.T, node *clustertest.Process) *tab {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("the console's browser tests need chromium on PATH")
	}
	link, err := exec.Command("space", "console", "--url", node.URL()).Output()
	if err != nil {
		t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WSURLReadTimeout(clustertest.Patience),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages, heard := chromedp.Console(ctx), make(chan struct{})
	t.Cleanup(func() {
		closeTab()
		<-heard
	})
	go func() {
		defer close(heard)
		for message, err := range messages {
			if err == nil && (strings.Contains(message.Text, "Content Security Policy") || strings.Contains(message.Text, "Uncaught")) {
				t.Errorf("the browser objects: %s", message.Text)
			}
		}
	}()
	if err := chromedp.Do(ctx, chromedp.Navigate(strings.TrimSpace(string(link)))); err != nil {
		t.Fatal(err)
	}
	return &tab{t, ctx, "http://" + node.Address}
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, clustertest.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) visit(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.base + path))
}

// see waits, without reloading, until the page shows text.
func (b *tab) see(text string) {
	b.t.Helper()
	clustertest.Await(b.t, "the page to show "+text, func() bool {
		shown, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.textContent"))
		return err == nil && strings.Contains(shown, text)
	})
}

// press activates a control from the keyboard.
func (b *tab) press(selector string) {
	b.t.Helper()
	b.do(chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(kb.Enter))
}

func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.do(chromedp.SetValue(chromedp.CSS(selector), text))
}

func (b *tab) deploy(name, descriptor string, others ...string) {
	b.t.Helper()
	b.visit("/deployments")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[name=descriptor]"), []string{descriptor}))
	if len(others) > 0 {
		b.do(chromedp.SetUploadFiles(chromedp.CSS("[name=files]"), others))
	}
	b.press("#upload button")
	b.see("What would change")
	b.press("#confirm button")
	b.see("Deployed " + name)
}

func TestTheConsoleInABrowser(t *testing.T) {
	t.Parallel()
	node := clustertest.Serve(t, 1)[0]
	b, s := openConsole(t, node), clustertest.Dial(t, node.URL())
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	step := func(name string, f func(t *testing.T)) {
		t.Run(name, func(t *testing.T) {
			b.t = t
			f(t)
		})
	}

	step("deploys a descriptor and follows an order", func(*testing.T) {
		b.deploy("orders", examples+"/orders/orders.yaml")
		b.see("Workflow of Order")
		b.visit("/entries?type=Order")
		b.fill("#write textarea", "quantity=many\nprice=9.5\nstate=NEW")
		b.press("#write button")
		b.see("is not an int")
		b.fill("#write textarea", "quantity=3\nprice=9.5\nstate=NEW")
		b.press("#write button")
		b.see(`"state":"CLOSED"`)
		b.press("#entries a")
		b.see("orders/Order.OPEN")
	})

	step("retries a dead entry", func(t *testing.T) {
		descriptor := filepath.Join(t.TempDir(), "halves.yaml")
		if err := os.WriteFile(descriptor, []byte("name: halves\nworkers:\n  halve: {take: Whole, set: {half: n / 2}, write: Half, retry: {attempts: 1}}\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		b.deploy("halves", descriptor)
		b.visit("/dead")
		written, err := space.Do(t.Context(), s, space.WriteOp{Type: "Whole"})
		if err != nil {
			t.Fatal(err)
		}
		b.see("the field n is missing")
		if _, err := space.Do(t.Context(), s, space.UpdateOp{ID: written.Last().ID, Set: space.NewFields(space.F("n", 8))}); err != nil {
			t.Fatal(err)
		}
		b.press("#dead td button")
		b.see("Retrying entry")
		b.visit("/entries?type=Half")
		b.see(`"half":4`)
	})

	step("watches a demotion arrive", func(t *testing.T) {
		b.deploy("api-governance", examples+"/governance/governance.yaml", examples+"/governance/unstable-api.siddhi")
		b.visit("/registry")
		b.fill("#create [name=name]", "billing")
		b.press("#create button")
		for _, state := range []string{"Testing", "Production"} {
			b.see("Promote to " + state)
			b.press("[data-transition=Promote]")
			b.see("→ " + state)
		}
		apis{t, s}.update("billing", 3)
		b.see("Demote: Production → Testing")
		b.see("unstable-api")
	})

	step("runs a query", func(t *testing.T) {
		if !analytics.Available() {
			t.Skip("SQL needs cgo")
		}
		b.visit("/analytics")
		b.fill("#query textarea", `select state, sum(total) as sold from "Order" group by state`)
		b.press("#query button")
		b.see("CLOSED: 28.5")
	})
}
