package adapter

import "oarlock/internal/cost"

// Usage is what an agent has used. Each is nil if the CLI did not say.
type Usage struct {
	CostUSD *float64 `json:"costUsd,omitempty"`
	Tokens  *Tokens  `json:"tokens,omitempty"`
}

// Plus adds two amounts.
func (u Usage) Plus(v Usage) Usage {
	u.CostUSD = cost.Sum(u.CostUSD, v.CostUSD)
	if v.Tokens != nil {
		sum := *v.Tokens
		if u.Tokens != nil {
			sum.Input, sum.Output = sum.Input+u.Tokens.Input, sum.Output+u.Tokens.Output
		}
		u.Tokens = &sum
	}
	return u
}

// Since takes an earlier report of the same conversation out of a cumulative one.
// A report that has gone down counts from zero: the CLI forgot a launch that was killed.
func (u Usage) Since(earlier Usage) Usage {
	if u.CostUSD != nil && *u.CostUSD >= cost.OrZero(earlier.CostUSD) {
		u.CostUSD = new(cost.Round(*u.CostUSD - cost.OrZero(earlier.CostUSD)))
	}
	if now, then := u.Tokens, earlier.Tokens; now != nil && then != nil && now.Input >= then.Input && now.Output >= then.Output {
		u.Tokens = &Tokens{Input: now.Input - then.Input, Output: now.Output - then.Output}
	}
	return u
}
