package console

import (
	"math"
	"net/http"
	"net/url"
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/analytics"
	"github.com/tuplegrid/tuplegrid/space"
)

type analyticsPage struct {
	SQL     string
	Tables  []analytics.Table
	Scripts []analytics.Info
	Result  *analytics.Result
	Total   int
	Chart   *chart
}

func (c *console) showAnalytics(v *visit) (err error) {
	page := analyticsPage{SQL: v.FormValue("sql")}
	if v.Method == http.MethodPost {
		result, err := c.SQL.Query(v.ctx, c.System, v.token.Ref(), analytics.Query{SQL: page.SQL})
		if err != nil {
			return err
		}
		page.Result, page.Total, page.Chart = &result, len(result.Rows), drawResult(result)
		result.Rows = result.Rows[:min(page.Total, maxRows)]
	} else if !analytics.Available() {
		v.tolerate(analytics.ErrNoSQL)
	}
	page.Tables, err = analytics.Tables(v.ctx, c.System, v.token.Ref())
	v.tolerate(err)
	page.Scripts, err = analytics.List(v.ctx, v.space)
	v.tolerate(err)
	return v.render("analytics", "Analytics", page)
}

// drawResult plots the columns of numbers against the first column: as lines if
// that holds times, and else the first of them as bars.
func drawResult(r analytics.Result) *chart {
	if len(r.Columns) < 2 || len(r.Rows) == 0 || len(r.Rows) > 5000 {
		return nil
	}
	first := r.Columns[0].Name
	var all []series
	for _, column := range r.Columns[1:] {
		s := series{Name: column.Name}
		for _, row := range r.Rows {
			if value := row.Get(column.Name); value.IsNumber() && math.Abs(value.Float()) < math.MaxFloat32 {
				s.Points = append(s.Points, point{float64(row.Get(first).Time().UnixMilli()), value.Float()})
			}
		}
		if len(s.Points) == len(r.Rows) {
			all = append(all, s)
		}
	}
	if len(all) == 0 {
		return nil
	} else if !slices.ContainsFunc(r.Rows, func(row space.Fields) bool { return row.Get(first).Kind() != space.KindTime }) {
		return timeChart("By "+first, all...)
	}
	labels, values := make([]string, len(r.Rows)), make([]float64, len(r.Rows))
	for i, row := range r.Rows {
		labels[i], values[i] = analytics.CellText(row.Get(first)), all[0].Points[i].Y
	}
	return barChart(all[0].Name+" by "+first, labels, values)
}

func showScript(v *visit) error {
	script, err := analytics.Show(v.ctx, v.space, v.PathValue("name"))
	if err != nil {
		return err
	}
	return v.render("script", "Script "+script.Name, script)
}

func runScript(v *visit) error {
	run, err := analytics.RunNow(v.ctx, v.space, v.PathValue("name"))
	if err != nil {
		return err
	}
	return v.done("/analytics/"+url.PathEscape(v.PathValue("name")), "Run %d %s.", run.Number, run.Status)
}
