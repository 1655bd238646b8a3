// Package cost adds up US dollars. A nil cost is unknown, which is not the same as nothing.
package cost

import "math"

// Sum adds up the costs that are known. It is nil if none is.
func Sum(costs ...*float64) (total *float64) {
	for _, usd := range costs {
		if usd != nil {
			total = new(Round(OrZero(total) + *usd))
		}
	}
	return total
}

// OrZero is for a sum in which an unknown cost counts as nothing.
func OrZero(usd *float64) float64 {
	if usd == nil {
		return 0
	}
	return *usd
}

// Round drops what binary fractions add to a sum, so that $0.10 ten times over is not a hair short of a dollar.
func Round(usd float64) float64 { return math.Round(usd*1e9) / 1e9 }
