// Package value has the fields of records that may be unknown, for packages that must not reach the store.
package value

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"strings"
	"time"
)

// Time is a column of Unix milliseconds. The zero Time is NULL in the store and null in JSON,
// where any other is RFC 3339 in UTC.
type Time struct{ time.Time }

// At is t as the store keeps it.
func At(t time.Time) Time {
	if t.IsZero() {
		return Time{}
	}
	return Time{time.UnixMilli(t.UnixMilli()).UTC()}
}

// Value writes the column.
func (t Time) Value() (driver.Value, error) {
	if t.IsZero() {
		return nil, nil
	}
	return t.UnixMilli(), nil
}

// Scan reads the column.
func (t *Time) Scan(src any) error {
	var ms sql.NullInt64
	err := ms.Scan(src)
	*t = Time{}
	if ms.Valid {
		t.Time = time.UnixMilli(ms.Int64).UTC()
	}
	return err
}

// MarshalJSON writes a fixed width, so that times sort as text.
func (t Time) MarshalJSON() ([]byte, error) {
	if t.IsZero() {
		return []byte("null"), nil
	}
	return []byte(t.UTC().Format(`"2006-01-02T15:04:05.000Z"`)), nil
}

// Text is a string that is null in JSON when it is empty. A NULL column reads as empty.
type Text string

// Scan reads the column.
func (t *Text) Scan(src any) error {
	var s sql.NullString
	err := s.Scan(src)
	*t = Text(s.String)
	return err
}

// MarshalJSON writes null for the empty string.
func (t Text) MarshalJSON() ([]byte, error) {
	if t == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(t))
}

// Words are a command's arguments. They are stored as bytes, since a JSON string would change one that is not UTF-8.
type Words []string

// MarshalJSON writes the words with a NUL between them, which no argument can hold.
func (w Words) MarshalJSON() ([]byte, error) { return json.Marshal([]byte(strings.Join(w, "\x00"))) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (w *Words) UnmarshalJSON(data []byte) error {
	var joined []byte
	err := json.Unmarshal(data, &joined)
	*w = strings.Split(string(joined), "\x00")
	return err
}
