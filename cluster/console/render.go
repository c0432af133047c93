package console

import (
	"bytes"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/governance/analytics"
	"github.com/tuplegrid/tuplegrid/space"
)

// templates are parsed on first use, so that the CLI starts quickly.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"number":  humanize.Comma,
		"bytes":   func(n int64) string { return humanize.IBytes(uint64(n)) },
		"moment":  moment,
		"millis":  time.UnixMilli,
		"cell":    analytics.CellText,
		"clip":    clip,
		"join":    strings.Join,
		"segment": url.PathEscape,
		"list":    func(items ...string) []string { return items },
	}).ParseFS(files, "templates/*.html"))
})

func moment(t time.Time) string {
	if t.IsZero() {
		return "—"
	}
	return t.UTC().Format(time.DateTime)
}

// clip shortens text to at most n characters.
func clip(n int, text string) string {
	if short := fmt.Sprintf("%.*s", n-1, text); len(short)+1 < len(text) {
		return short + "…"
	}
	return text
}

// A frame is what the layout puts around a page.
type frame struct {
	Title, Path, Token, Notice string
	Problems                   []string
	Body                       template.HTML
}

// In reports whether the page is in the part of the console at one of paths.
func (f frame) In(paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return f.Path == path || strings.HasPrefix(f.Path, path+"/") })
}

// render answers with a page. The template decides what data is.
func (v *visit) render(name, title string, data any) error {
	return v.renderWith(http.StatusOK, name, title, data)
}

func (v *visit) renderWith(status int, name, title string, data any) error {
	var body, page bytes.Buffer
	if err := templates().ExecuteTemplate(&body, name, data); err != nil {
		return err
	}
	f := frame{Title: title, Path: v.URL.Path, Token: v.token.Name, Problems: v.problems, Body: template.HTML(body.String())}
	if f.Notice, _ = url.QueryUnescape(cookieValue(v.Request, "notice")); f.Notice != "" {
		http.SetCookie(v.w, cookie(v.Request, "notice", "", 0))
	}
	if err := templates().ExecuteTemplate(&page, "layout", f); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = page.WriteTo(v.w) // the visitor has gone
	return nil
}

// done ends a form's request: it goes to a page, which says what was done.
func (v *visit) done(path, format string, args ...any) error {
	http.SetCookie(v.w, cookie(v.Request, "notice", url.QueryEscape(clip(300, fmt.Sprintf(format, args...))), time.Minute))
	http.Redirect(v.w, v.Request, path, http.StatusSeeOther)
	return nil
}

// tolerate notes why a part of the page is missing, and reports whether it is
// there.
func (v *visit) tolerate(err error) bool {
	if err != nil && !slices.Contains(v.problems, err.Error()) {
		v.problems = append(v.problems, err.Error())
	}
	return err == nil
}

func (v *visit) fail(err error) {
	name, title := "failure", "That did not work"
	if errors.Is(err, space.ErrUnauthenticated) {
		name, title = "signin", "Sign in"
	}
	if err := v.renderWith(api.StatusOf(err), name, title, err.Error()); err != nil {
		http.Error(v.w, err.Error(), http.StatusInternalServerError)
	}
}

// lines returns the lines of a text area that are not blank.
func lines(text string) (kept []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			kept = append(kept, line)
		}
	}
	return kept
}

// formFields reads fields as a JSON object, or as a field=value a line.
func formFields(text string, declared *space.Type) (fields space.Fields, err error) {
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		err = fields.UnmarshalJSON([]byte(text))
		return fields, err
	}
	return space.ParseFields(lines(text), declared)
}
