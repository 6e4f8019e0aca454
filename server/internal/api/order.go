package api

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const byName = "name"

// An order says how a list is sorted.
type order struct {
	field      string
	resource   units.Resource
	descending bool
}

type orderRequest interface {
	GetOrderBy() string
	GetDescending() bool
	GetOrderResource() headroomv1.Resource
}

// orderOf accepts the name, and the given fields.
func orderOf(req orderRequest, fields []string) (order, error) {
	var args arguments
	o := order{field: cmp.Or(req.GetOrderBy(), byName), resource: args.resource(req.GetOrderResource()), descending: req.GetDescending()}
	args.check(o.field == byName || slices.Contains(fields, o.field), "order_by must be one of name, %s", strings.Join(fields, ", "))
	return o, args.err
}

// compare orders two items by their values, with unknown ones last. Ties are settled by names, which says how their names compare.
func (o order) compare(a, b float64, names int) int {
	direction := 1
	if o.descending {
		direction = -1
	}
	switch {
	case o.field == byName:
		return direction * names
	case math.IsNaN(a) != math.IsNaN(b):
		// To cmp.Compare, NaN is the least.
		return cmp.Compare(b, a)
	}
	return cmp.Or(direction*cmp.Compare(a, b), names)
}

// tokenPrefix keeps a page token from being used in another order than its own.
func (o order) tokenPrefix() string {
	if o.field == byName && !o.descending {
		return "after:"
	}
	return fmt.Sprintf("by %s %s %t:", o.field, o.resource, o.descending)
}
