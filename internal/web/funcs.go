package web

import (
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"oarlock/internal/store"
	"oarlock/internal/text"
)

func templateFuncs(repos *repoNames) template.FuncMap {
	return template.FuncMap{
		"badge":     badge,
		"icon":      icon,
		"look":      look,
		"ago":       func(t store.Time) template.HTML { return ticking("ago", t, text.Span(time.Since(t.Time))+" ago") },
		"countdown": func(t store.Time) template.HTML { return ticking("until", t, text.Span(time.Until(t.Time))) },
		"clock":     func(t store.Time) string { return t.Local().Format("Jan 2, 15:04") },
		"took":      took,
		"span":      text.Span,
		"percent":   func(n float64) string { return fmt.Sprintf("%.2f%%", n) },
		"line":      func(limit int, s any) string { return text.Line(fmt.Sprint(s), limit) },
		"headline":  headline,
		"cap":       func(limit int, s any) string { return text.HeadTail(fmt.Sprint(s), limit) },
		"short":     func(commit any) string { return fmt.Sprintf("%.8s", commit) },
		"size":      func(n int64) string { return humanize.IBytes(uint64(n)) },
		"dollars":   text.KnownDollars,
		"count":     text.Count,
		"some":      text.Some,
		"repoName":  repos.name,
		"join":      strings.Join,
		"visible":   visible,
		"agentLook": agentLook,
		"progress":  progress,
		"pack":      pack,
	}
}

// look names the shape and the colour of a status. Each has its own shape, so colour is never the only sign.
func look(status any) string {
	switch s := fmt.Sprint(status); s {
	case "running", "working":
		return "running"
	case "succeeded", "done", "approve":
		return "done"
	case "failed", "reject":
		return "failed"
	case "merged":
		return "landed"
	case "lost", "interrupted":
		return "lost"
	case "checking", "passed", "waiting", "blocked", "skipped", "stopped", "dropped", "idle", "ended", "landed", "needs-input":
		return s
	}
	return "pending"
}

func icon(name string) template.HTML {
	return template.HTML(`<svg class="icon" aria-hidden="true"><use href="#i-` + template.HTMLEscapeString(name) + `"/></svg>`)
}

func badge(status any) template.HTML {
	word := template.HTMLEscapeString(strings.ReplaceAll(fmt.Sprint(status), "-", " "))
	return template.HTML(`<span class="badge ` + look(status) + `">` + string(icon(look(status))) + word + `</span>`)
}

// ticking is a time that the page keeps up to date. shown is made of digits and units alone.
func ticking(how string, t store.Time, shown string) template.HTML {
	if t.IsZero() {
		return ""
	}
	return template.HTML(fmt.Sprintf(`<time data-tick="%s" datetime="%s" title="%s">%s</time>`,
		how, t.UTC().Format("2006-01-02T15:04:05.000Z"), t.Local().Format(time.DateTime), shown))
}

func took(start, end store.Time) template.HTML {
	if start.IsZero() || end.IsZero() {
		return ticking("since", start, text.Span(time.Since(start.Time)))
	}
	return template.HTML(text.Span(end.Sub(start.Time)))
}

// pack gives a template several values, as names and values in turn.
func pack(pairs ...any) map[any]any {
	values := make(map[any]any, len(pairs)/2)
	for i := 0; i+1 < len(pairs); i += 2 {
		values[pairs[i]] = pairs[i+1]
	}
	return values
}

// headline is the first line of a prompt or a script.
func headline(s string) string {
	first, _, _ := strings.Cut(strings.TrimSpace(s), "\n")
	return text.Line(first, 200)
}
