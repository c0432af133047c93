package console

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/manage"
)

const pageSize = 50

type entriesPage struct {
	Types               []space.TypeStats
	Type, Where, Status string
	Entries             []space.Entry
	// Next is the link to the next page, if there may be one.
	Next string
}

// template reads a form's type, and its conditions, which are one a word.
func (v *visit) template() (space.Template, error) {
	return manage.ParseTemplate(v.ctx, v.space, strings.TrimSpace(v.FormValue("type")), strings.Fields(v.FormValue("where")))
}

// fetchPage reads the page of a search that the request asks for.
func (v *visit) fetchPage(search func(space.Template) (space.ReadOp, error)) (page entriesPage) {
	page = entriesPage{Type: v.FormValue("type"), Where: v.FormValue("where"), Status: v.FormValue("status")}
	if stats, err := v.stats(); v.tolerate(err) {
		page.Types = usersTypes(stats)
	}
	t, err := v.template()
	if !v.tolerate(err) {
		return page
	}
	read, err := search(t)
	after, _ := strconv.ParseUint(v.FormValue("after"), 10, 64) // without one, from the start
	if read.Max, read.After = pageSize, space.Position(after); !v.tolerate(err) {
		return page
	}
	reply, err := space.Do(v.ctx, v.space, read)
	if !v.tolerate(err) {
		return page
	}
	if page.Entries = reply.Last().Entries; reply.Last().More && len(page.Entries) > 0 {
		query := v.URL.Query()
		query.Set("after", strconv.FormatUint(uint64(page.Entries[len(page.Entries)-1].Position()), 10))
		page.Next = "?" + query.Encode()
	}
	return page
}

func browseEntries(v *visit) error {
	return v.render("entries", "Entries", v.fetchPage(func(t space.Template) (space.ReadOp, error) {
		status, err := manage.ParseStatus(cmp.Or(v.FormValue("status"), "live"))
		return space.ReadOp{Search: space.Find(t, 0), Status: status}, err
	}))
}

func browseDead(v *visit) error {
	return v.render("dead", "Dead entries", v.fetchPage(func(t space.Template) (space.ReadOp, error) {
		return manage.DeadSearch(v.ctx, v.space, t)
	}))
}

func writeEntry(v *visit) error {
	op := space.WriteOp{Type: strings.TrimSpace(v.FormValue("type"))}
	declared, err := space.LookupType(v.ctx, v.space, op.Type)
	if err != nil {
		return err
	} else if op.Fields, err = formFields(v.FormValue("fields"), declared); err != nil {
		return err
	}
	reply, err := space.Do(v.ctx, v.space, op)
	if err != nil {
		return err
	}
	return v.done("/entries?type="+url.QueryEscape(op.Type), "Wrote %s %s.", op.Type, reply.Last().ID)
}

func showEntry(v *visit) error {
	id, err := space.ParseID(v.PathValue("id"))
	if err != nil {
		return err
	}
	entry, err := manage.Describe(v.ctx, v.space, id)
	if err != nil {
		return err
	}
	return v.render("entry", entry.Type+" "+id.String(), entry)
}

func (v *visit) changeEntry(next, verb string, op func(space.ID) space.Op) error {
	id, err := space.ParseID(v.PathValue("id"))
	if err != nil {
		return err
	} else if _, err := space.Do(v.ctx, v.space, op(id)); err != nil {
		return err
	}
	return v.done(next, "%s entry %s.", verb, id)
}

func cancelEntry(v *visit) error {
	return v.changeEntry("/entries", "Cancelled", func(id space.ID) space.Op { return space.CancelOp{ID: id} })
}

func retryEntry(v *visit) error {
	return v.changeEntry("/dead", "Retrying", func(id space.ID) space.Op { return space.ReviveOp{ID: id} })
}

func retryDead(v *visit) error {
	t, err := v.template()
	if err != nil {
		return err
	}
	n, err := manage.RetryDead(v.ctx, v.space, t)
	if err != nil {
		return err
	}
	return v.done("/dead", "Entries being retried: %d.", n)
}
