// Package chart lays out the dashboard's drawings: a plan's task graph and a run's timeline. It is pure.
package chart

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"oarlock/internal/plan"
)

// Graph is a plan's tasks from left to right, each after all that it needs. Lengths are in pixels.
type Graph struct {
	Width, Height         int
	NodeWidth, NodeHeight int
	Compact               bool   // a node has room for its name alone
	Nodes                 []Node // in the order of the plan's tasks
	Boxes                 []Box
	Edges                 []Edge
}

// Node is a task's place. Unit is what its edges are drawn to: itself, or the box that it is in.
type Node struct{ X, Y, Unit int }

// Box holds many tasks that need the same and are needed by the same, so that they share their edges.
type Box struct {
	X, Y, Width, Height int
	Group               string // the task with each that they came from, if they did
	Tasks               []int
}

// Edge joins two units.
type Edge struct {
	From, To int
	Path     string // an SVG path
	Tasks    []int  // those of the unit that it starts from
}

const (
	margin, layerGap     = 16, 52
	boxPad, boxTitle     = 10, 22
	cellGap, arrowLength = 6, 6
	leastInBox, maxRows  = 6, 14
	compactAbove         = 30 // tasks
	maxLanes, laneHeight = 600, 2
)

// unit is a task, a box of tasks, or a lane that keeps room in a layer for an edge that passes through.
type unit struct {
	tasks         []int
	needs         []*unit // as in the plan
	left, right   []*unit // neighbours in the drawing
	number, layer int
	rows          int
	x, w, h       int
	y             float64
}

func (u *unit) middle() float64 { return u.y + float64(u.h)/2 }

// LayOut draws the tasks of a valid plan.
func LayOut(tasks []plan.Task) Graph {
	g := Graph{NodeWidth: 176, NodeHeight: 52, Compact: len(tasks) > compactAbove, Nodes: make([]Node, len(tasks))}
	gap := 16
	if g.Compact {
		g.NodeWidth, g.NodeHeight, gap = 132, 26, 8
	}
	units := gather(tasks)
	var layers [][]*unit
	for _, u := range units {
		g.measure(u)
		for u.depth() >= len(layers) {
			layers = append(layers, nil)
		}
		layers[u.layer] = append(layers[u.layer], u)
	}
	routes := route(units, layers)
	arrange(layers, gap)

	columns := g.spread(layers)
	for _, u := range units {
		g.place(u, tasks[u.tasks[0]].Group)
	}
	for _, stops := range routes {
		from := stops[0]
		g.Edges = append(g.Edges, Edge{From: from.number, To: stops[len(stops)-1].number, Tasks: from.tasks, Path: path(stops, columns)})
	}
	return g
}

// gather makes the units. A group's name stays one need, so 5,000 tasks after 5,000 others take one edge.
func gather(tasks []plan.Task) []*unit {
	needs, neededBy := make([][]string, len(tasks)), map[string][]int{}
	for i, t := range tasks {
		for _, need := range t.Needs {
			needs[i] = append(needs[i], strings.ToLower(need))
		}
		slices.Sort(needs[i])
		needs[i] = slices.Compact(needs[i])
		for _, need := range needs[i] {
			neededBy[need] = append(neededBy[need], i)
		}
	}
	keys, alike := make([]string, len(tasks)), map[string][]int{}
	for i, t := range tasks {
		keys[i] = fmt.Sprint(t.Group, needs[i], neededBy[strings.ToLower(cmp.Or(t.Try.Of, t.ID))])
		alike[keys[i]] = append(alike[keys[i]], i)
	}
	var units []*unit
	named := map[string][]*unit{}
	for i, t := range tasks {
		members := alike[keys[i]]
		if len(members) < leastInBox {
			members = []int{i}
		} else if members[0] != i {
			continue
		}
		u := &unit{tasks: members, number: len(units), layer: -1}
		units = append(units, u)
		named[strings.ToLower(t.Group)] = append(named[strings.ToLower(t.Group)], u)
		for _, member := range members {
			named[strings.ToLower(tasks[member].ID)] = []*unit{u}
			if of := strings.ToLower(tasks[member].Try.Of); of != "" {
				named[of] = append(named[of], u)
			}
		}
	}
	for _, u := range units {
		for _, need := range needs[u.tasks[0]] {
			u.needs = append(u.needs, named[need]...)
		}
		slices.SortFunc(u.needs, func(a, b *unit) int { return a.number - b.number })
		u.needs = slices.Compact(u.needs)
	}
	return units
}

// depth works out the unit's layer, once.
func (u *unit) depth() int {
	if u.layer < 0 {
		u.layer = 0
		for _, need := range u.needs {
			u.layer = max(u.layer, need.depth()+1)
		}
	}
	return u.layer
}

func (g *Graph) measure(u *unit) {
	u.w, u.h = g.NodeWidth, g.NodeHeight
	if n := len(u.tasks); n > 1 {
		most := maxRows
		if !g.Compact {
			most = 5
		}
		columns := min((n+most-1)/most, 7)
		u.rows = (n + columns - 1) / columns
		u.w = columns*(g.NodeWidth+cellGap) - cellGap + 2*boxPad
		u.h = u.rows*(g.NodeHeight+cellGap) - cellGap + 2*boxPad + boxTitle
	}
}

// route lists the stops of each edge, and adds lanes to the layers. Past maxLanes an edge goes behind what is in its way.
func route(units []*unit, layers [][]*unit) (routes [][]*unit) {
	lanes := map[[2]int]*unit{} // the edges from one unit share theirs
	for _, to := range units {
		for _, from := range to.needs {
			stops := []*unit{from}
			for layer := from.layer + 1; layer < to.layer && len(lanes) < maxLanes; layer++ {
				key := [2]int{from.number, layer}
				if lanes[key] == nil {
					lanes[key] = &unit{layer: layer, h: laneHeight}
					layers[layer] = append(layers[layer], lanes[key])
				}
				stops = append(stops, lanes[key])
			}
			stops = append(stops, to)
			for i, stop := range stops[1:] {
				stop.left, stops[i].right = append(stop.left, stops[i]), append(stops[i].right, stop)
			}
			routes = append(routes, stops)
		}
	}
	return routes
}

// arrange sweeps to and fro, and moves each unit towards its neighbours. That undoes most crossings.
func arrange(layers [][]*unit, gap int) {
	left, right := func(u *unit) []*unit { return u.left }, func(u *unit) []*unit { return u.right }
	for sweep := range 3 {
		for _, layer := range layers {
			align(layer, left, gap)
		}
		for i := len(layers) - 2; i >= 0 && sweep < 2; i-- {
			align(layers[i], right, gap)
		}
	}
}

// align puts a layer's units as near to their neighbours' mean height as they can be without overlap.
func align(layer []*unit, neighbours func(*unit) []*unit, gap int) {
	wish := make(map[*unit]float64, len(layer))
	for _, u := range layer {
		if len(neighbours(u)) == 0 {
			wish[u] = u.middle()
		}
		for _, n := range neighbours(u) {
			wish[u] += n.middle() / float64(len(neighbours(u)))
		}
	}
	slices.SortStableFunc(layer, func(a, b *unit) int { return cmp.Compare(math.Round(wish[a]), math.Round(wish[b])) })

	// Units that would overlap form a stack, whose top is the mean of the tops that they wish for it.
	type stack struct{ count, height, tops float64 }
	var stacks []stack
	for _, u := range layer {
		s := stack{1, float64(u.h + gap), wish[u] - float64(u.h)/2}
		for len(stacks) > 0 {
			above := stacks[len(stacks)-1]
			if above.tops/above.count+above.height <= s.tops/s.count {
				break
			}
			s = stack{above.count + s.count, above.height + s.height, above.tops + s.tops - s.count*above.height}
			stacks = stacks[:len(stacks)-1]
		}
		stacks = append(stacks, s)
	}
	for _, s := range stacks {
		y := s.tops / s.count
		for _, u := range layer[:int(s.count)] {
			u.y, y = y, y+float64(u.h+gap)
		}
		layer = layer[int(s.count):]
	}
}

// spread gives each layer a column, moves the drawing into view and returns each column's right side.
func (g *Graph) spread(layers [][]*unit) (columns []int) {
	top := math.Inf(1)
	for _, layer := range layers {
		top = min(top, layer[0].y)
	}
	x := margin
	for _, layer := range layers {
		width := 0
		for _, u := range layer {
			u.x, u.y, width = x, math.Round(u.y-top)+margin, max(width, u.w)
			g.Height = max(g.Height, int(u.y)+u.h+margin)
		}
		columns = append(columns, x+width)
		g.Width, x = x+width+margin, x+width+layerGap
	}
	return columns
}

func (g *Graph) place(u *unit, group string) {
	if len(u.tasks) == 1 {
		g.Nodes[u.tasks[0]] = Node{u.x, int(u.y), u.number}
		return
	}
	g.Boxes = append(g.Boxes, Box{u.x, int(u.y), u.w, u.h, group, u.tasks})
	for i, task := range u.tasks {
		g.Nodes[task] = Node{
			X: u.x + boxPad + i/u.rows*(g.NodeWidth+cellGap), Y: int(u.y) + boxPad + boxTitle + i%u.rows*(g.NodeHeight+cellGap), Unit: u.number,
		}
	}
}

// path runs level through each column and bends in the gaps.
func path(stops []*unit, columns []int) string {
	var d strings.Builder
	fmt.Fprintf(&d, "M%d %.0f", stops[0].x+stops[0].w, stops[0].middle())
	for i, to := range stops[1:] {
		from := stops[i]
		x, end := columns[from.layer], to.x-arrowLength
		bend := (x + end) / 2
		fmt.Fprintf(&d, "H%dC%d %.0f %d %.0f %d %.0f", x, bend, from.middle(), bend, to.middle(), end, to.middle())
	}
	return d.String()
}
