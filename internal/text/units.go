package text

import (
	"fmt"
	"strconv"
	"time"

	"github.com/docker/go-units"
	"github.com/xhit/go-str2duration/v2"
)

// Size is a number of bytes, written as 32MiB or 2g. Units are powers of 1024, as docker reads them.
// It serves as a flag and as a YAML value.
type Size int64

func (z *Size) Set(s string) error {
	n, err := units.RAMInBytes(s)
	if err != nil || n < 0 {
		return fmt.Errorf("%q is not a size such as 32MiB or 2g", s)
	}
	*z = Size(n)
	return nil
}

func (z *Size) UnmarshalText(b []byte) error { return z.Set(string(b)) }

// MarshalText writes the exact number of bytes, where String rounds.
func (z Size) MarshalText() ([]byte, error) { return strconv.AppendInt(nil, int64(z), 10), nil }

func (z Size) String() string {
	if z == 0 {
		return "0"
	}
	return units.BytesSize(float64(z))
}

// Type names the value in help.
func (Size) Type() string { return "SIZE" }

// Duration is written as 90s, 1h30m or 30d. It serves as a flag and as a YAML value.
type Duration time.Duration

func (d *Duration) Set(s string) error {
	n, err := str2duration.ParseDuration(s)
	if err != nil || n < 0 {
		return fmt.Errorf("%q is not a duration such as 90s, 30m or 30d", s)
	}
	*d = Duration(n)
	return nil
}

func (d *Duration) UnmarshalText(b []byte) error { return d.Set(string(b)) }

// MarshalText writes what UnmarshalText reads.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func (d Duration) String() string {
	if d == 0 {
		return "0"
	}
	return str2duration.String(time.Duration(d))
}

// Type names the value in help.
func (Duration) Type() string { return "D" }

// Span rounds a length of time to what a table needs: 42s, 5m10s, 3h07m, 12d.
func Span(d time.Duration) string {
	s := int64(max(d, 0) / time.Second)
	switch {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 48*3600:
		return fmt.Sprintf("%dh%02dm", s/3600, s%3600/60)
	default:
		return fmt.Sprintf("%dd", s/(24*3600))
	}
}

// Dollars writes a cost, or "-" for one that nobody reported.
func Dollars(usd *float64) string {
	if usd == nil {
		return "-"
	}
	return fmt.Sprintf("$%.2f", *usd)
}

// KnownDollars is Dollars, but "" for a cost that nobody reported.
func KnownDollars(usd *float64) string {
	if usd == nil {
		return ""
	}
	return Dollars(usd)
}
