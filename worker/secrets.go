package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tuplegrid/tuplegrid/space"
)

const (
	hidden = "[secret]"
	// minTelling is the length from which part of a word in a result, or one line
	// of a secret, is taken to be the secret and not a coincidence.
	minTelling = 8
)

var secretPattern = regexp.MustCompile(`\$?\$\{secret:([\w.-]+)\}`)

// commonplace matches the values that any result may hold by chance.
var commonplace = regexp.MustCompile(`^(?i:\d{1,3}|true|false)$`)

// HasSecret reports whether text refers to a secret.
func HasSecret(text string) bool {
	return slices.ContainsFunc(secretPattern.FindAllString(text, -1), func(match string) bool { return !strings.HasPrefix(match, "$$") })
}

// secrets are the values that one worker must not let out. Nil is none.
type secrets struct {
	// values are those that no result may hold.
	values []string
	// forms are the ways in which they may be printed, longest first.
	forms    []string
	replacer *strings.Replacer
}

// resolve returns the action with the values of its secrets filled in.
func (a Action) resolve(rt Runtime) (_ Action, _ *secrets, err error) {
	lookUp, found := rt.Secret, new(secrets)
	if lookUp == nil {
		lookUp = os.LookupEnv
	}
	expand := func(text string) string {
		return secretPattern.ReplaceAllStringFunc(text, func(match string) string {
			if strings.HasPrefix(match, "$$") {
				return match[1:]
			}
			name := match[len("${secret:") : len(match)-1]
			value, ok := lookUp(name)
			if strings.HasPrefix(strings.ToUpper(name), "SPACE_") || strings.Contains(value, "space://") {
				err = fmt.Errorf("the secret %s is refused: workers get no SPACE_ variable, and no URL of a space", name)
			} else if !ok {
				err = fmt.Errorf("the secret %s is not set: start the host with that environment variable", name)
			}
			found.add(value)
			return value
		})
	}
	for _, command := range []*[]string{&a.Exec, &a.Pipe, &a.Run} {
		*command = slices.Clone(*command)
		for i, word := range *command {
			(*command)[i] = expand(word)
		}
	}
	a.Env, a.Headers = maps.Clone(a.Env), maps.Clone(a.Headers)
	for _, values := range []map[string]string{a.Env, a.Headers} {
		for name, value := range values {
			values[name] = expand(value)
		}
	}
	a.HTTP = expand(a.HTTP)
	return a, found, err
}

func (s *secrets) add(value string) {
	if value = strings.TrimSpace(value); value == "" {
		return
	}
	unquoted := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	htmlSafe, _ := json.Marshal(value) // a string always can be
	if !commonplace.MatchString(value) {
		s.values = append(s.values, value)
	}
	s.forms = append(s.forms, value, unquoted(strconv.Quote(value)), url.QueryEscape(value), url.PathEscape(value))
	s.forms = append(s.forms, unquoted(space.String(value).String()), unquoted(string(htmlSafe)), strings.ReplaceAll(unquoted(space.String(value).String()), "/", `\/`))
	for line := range strings.Lines(value) { // logs are hidden a line at a time
		if line = strings.TrimSpace(line); len(line) >= minTelling {
			s.forms = append(s.forms, line)
		}
	}
	if u, err := url.Parse(value); err == nil && u.Host != "" { // an error may name a part
		password, _ := u.User.Password()
		s.forms = append(s.forms, slices.DeleteFunc([]string{u.Host, u.Hostname(), u.RequestURI(), u.Path, u.RawQuery, password}, func(part string) bool { return len(part) < minTelling })...)
	}
	slices.SortFunc(s.forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	s.forms = slices.Compact(s.forms)
	var pairs []string
	for _, form := range s.forms {
		pairs = append(pairs, form, hidden)
	}
	s.replacer = strings.NewReplacer(pairs...)
}

func (s *secrets) hide(text string) string {
	if s == nil || s.replacer == nil {
		return text
	}
	return s.replacer.Replace(text)
}

// excerpt returns up to limit bytes of text, with no secret or start of one.
func (s *secrets) excerpt(text []byte, limit int) string {
	shown, end := s.hide(string(text[:min(len(text), limit)])), ""
	if len(text) > limit {
		keep := len(shown)
		for _, form := range s.forms {
			for n := min(len(form), len(shown)); n > 0; n-- {
				if strings.HasSuffix(shown, form[:n]) {
					keep = min(keep, len(shown)-n)
					break
				}
			}
		}
		shown, end = shown[:keep], "…"
	}
	return strings.ToValidUTF8(strings.TrimRight(shown, " \t\r\n"), "\uFFFD") + end
}

// leaked reports whether a result holds a secret that its input did not.
func (s *secrets) leaked(result, input space.Fields) bool {
	return slices.ContainsFunc(s.values, func(value string) bool {
		return holds(space.Map(result), value) && !holds(space.Map(input), value)
	})
}

// holds reports whether a secret shows in a value, its names or its numbers.
func holds(v space.Value, secret string) bool {
	switch v.Kind() {
	case space.KindMap:
		for name, field := range v.Fields().All() {
			if shows(name, secret) || holds(field, secret) {
				return true
			}
		}
	case space.KindList:
		for item := range v.Items() {
			if holds(item, secret) {
				return true
			}
		}
	case space.KindString, space.KindBytes:
		return shows(v.Text(), secret)
	case space.KindInt, space.KindFloat:
		return v.String() == secret
	}
	return false
}

// shows reports whether text has a secret in it: a short one, as a word of its own.
func shows(text, secret string) bool {
	inWord := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	for from := 0; ; {
		i := strings.Index(text[from:], secret)
		if i < 0 {
			return false
		}
		before, after := text[:from+i], text[from+i+len(secret):]
		if len(secret) >= minTelling || !inWord(utf8.DecodeLastRuneInString(before)) && !inWord(utf8.DecodeRuneInString(after)) {
			return true
		}
		from += i + 1
	}
}

// logger returns a logger that writes to log, with the secrets hidden.
func (s *secrets) logger(log *slog.Logger) *slog.Logger {
	if s == nil || s.replacer == nil {
		return log
	}
	return slog.New(discreet{log.Handler(), s})
}

// discreet is a slog.Handler that hides secrets from the one that it wraps.
type discreet struct {
	slog.Handler
	secrets *secrets
}

func (d discreet) Handle(ctx context.Context, r slog.Record) error {
	shown := slog.NewRecord(r.Time, r.Level, d.secrets.hide(r.Message), r.PC)
	for a := range r.Attrs {
		shown.AddAttrs(d.hide(a))
	}
	return d.Handler.Handle(ctx, shown)
}

// hide passes a value of the caller's own type on as the text that was searched,
// since a handler might print more of it than that.
func (d discreet) hide(a slog.Attr) slog.Attr {
	key, value := d.secrets.hide(a.Key), a.Value.Resolve()
	if value.Kind() == slog.KindGroup {
		return slog.GroupAttrs(key, d.hideAll(value.Group())...)
	}
	text := value.String()
	if v := reflect.ValueOf(value.Any()); v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8 && utf8.Valid(v.Bytes()) {
		text = string(v.Bytes())
	}
	if shown := d.secrets.hide(text); shown != text || value.Kind() == slog.KindAny {
		return slog.String(key, shown)
	}
	return slog.Attr{Key: key, Value: value}
}

func (d discreet) hideAll(attrs []slog.Attr) []slog.Attr {
	shown := make([]slog.Attr, len(attrs))
	for i, a := range attrs {
		shown[i] = d.hide(a)
	}
	return shown
}

func (d discreet) WithAttrs(attrs []slog.Attr) slog.Handler {
	return discreet{d.Handler.WithAttrs(d.hideAll(attrs)), d.secrets}
}

func (d discreet) WithGroup(name string) slog.Handler {
	return discreet{d.Handler.WithGroup(name), d.secrets}
}
