package main

import (
	"fmt"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/bargauge"
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

const (
	gridWidth       = 24
	grafana11Schema = 39
	boardTag        = "harvester-guardrails"
)

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

type board struct {
	uid, title string
	variables  []cog.Builder[dashboard.VariableModel]
	rows       []row
}

// row is a title over lines of panels. The panels of a line share its width equally.
type row struct {
	title string
	lines [][]panel
}

type panel struct {
	draw                     func(panel) cog.Builder[dashboard.Panel]
	title, description, unit string
	queries                  []query
	// alarm, if set, is the value from which a figure is red.
	alarm float64
}

type query struct{ expr, legend string }

func (p panel) targets(instant bool) []cog.Builder[variants.Dataquery] {
	var targets []cog.Builder[variants.Dataquery]
	for i, q := range p.queries {
		target := prometheus.NewDataqueryBuilder().RefId(string(rune('A' + i))).Expr(q.expr).LegendFormat(q.legend)
		if instant {
			target.Instant()
		} else {
			target.Range()
		}
		targets = append(targets, target)
	}
	return targets
}

func (p panel) thresholds() *dashboard.ThresholdsConfigBuilder {
	steps := []dashboard.Threshold{{Color: "blue"}}
	if p.alarm != 0 {
		steps = []dashboard.Threshold{{Color: "green"}, {Color: "red", Value: &p.alarm}}
	}
	return dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(steps)
}

func lastValue() *common.ReduceDataOptionsBuilder {
	return common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})
}

func figure(p panel) cog.Builder[dashboard.Panel] {
	return stat.NewPanelBuilder().Height(4).Unit(p.unit).Targets(p.targets(true)).Thresholds(p.thresholds()).
		ReduceOptions(lastValue()).GraphMode(common.BigValueGraphModeNone)
}

func bars(p panel) cog.Builder[dashboard.Panel] {
	// Without a display name, Grafana leaves a lone bar unlabelled.
	name := strings.NewReplacer("{{", "${__field.labels.", "}}", "}").Replace(p.queries[0].legend)
	return bargauge.NewPanelBuilder().Height(8).Unit(p.unit).Min(0).Targets(p.targets(true)).Thresholds(p.thresholds()).
		ReduceOptions(lastValue()).Orientation(common.VizOrientationHorizontal).DisplayMode(common.BarGaugeDisplayModeBasic).
		DisplayName(name).NoValue("None")
}

func graph(p panel) cog.Builder[dashboard.Panel] {
	// The interval is the ServiceMonitor's, from which Grafana derives $__rate_interval.
	return timeseries.NewPanelBuilder().Height(8).Unit(p.unit).Min(0).Interval("30s").Targets(p.targets(false)).FillOpacity(10).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
}

// listing is a table with a column for each label of its one query. Its legend names the column of the values.
func listing(p panel) cog.Builder[dashboard.Panel] {
	type organize struct {
		Exclude map[string]bool   `json:"excludeByName"`
		Rename  map[string]string `json:"renameByName"`
	}
	q := p.queries[0]
	return table.NewPanelBuilder().Height(8).Unit(p.unit).NoValue("None").
		WithTarget(prometheus.NewDataqueryBuilder().RefId("A").Expr(q.expr).Instant().Format(prometheus.PromQueryFormatTable)).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: organize{map[string]bool{"Time": true}, map[string]string{"Value": q.legend}}})
}

// placed is a finished panel, for a dashboard's builder to lay out.
type placed dashboard.Panel

func (p placed) Build() (dashboard.Panel, error) { return dashboard.Panel(p), nil }

func (b board) render() ([]byte, error) {
	// The newer dashboard schema needs Grafana 12, and Harvester up to 1.7 has 11.
	builder := dashboard.NewDashboardBuilder(b.title).Uid(b.uid).Tags([]string{boardTag}).
		Time("now-6h", "now").Refresh("1m").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("Guardrails").Type(dashboard.DashboardLinkTypeDashboards).Tags([]string{boardTag}).KeepTime(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus"))
	for _, variable := range b.variables {
		builder.WithVariable(variable)
	}
	var id uint32
	for _, r := range b.rows {
		id++
		builder.WithRow(dashboard.NewRowBuilder(r.title).Id(id))
		for _, line := range r.lines {
			for _, p := range line {
				built, err := p.draw(p).Build()
				if err != nil {
					return nil, fmt.Errorf("panel %q: %w", p.title, err)
				}
				id++
				built.Id, built.Title, built.Description, built.Datasource = new(id), &p.title, &p.description, &datasource
				built.GridPos.W = uint32(gridWidth / len(line))
				builder.WithPanel(placed(built))
			}
		}
	}
	built, err := builder.Build()
	if err != nil {
		return nil, err
	}
	// The SDK's defaults for these two are Grafana 12's.
	built.SchemaVersion, built.Links[0].Placement = grafana11Schema, nil
	return indented(built)
}
