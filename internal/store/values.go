package store

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"time"

	"oarlock/internal/value"
)

// Time and Text are columns that may be NULL.
type (
	Time = value.Time
	Text = value.Text
)

// At is t as the store keeps it.
func At(t time.Time) Time { return value.At(t) }

func Now() Time { return At(time.Now()) }

// JSONColumn keeps a value in a column as JSON.
type JSONColumn struct{ target any }

// JSON wraps a value to write, or a pointer to scan into. NULL leaves the target alone.
func JSON(target any) JSONColumn { return JSONColumn{target} }

func (c JSONColumn) Value() (driver.Value, error) {
	data, err := json.Marshal(c.target)
	return string(data), err
}

func (c JSONColumn) Scan(src any) error {
	var s sql.NullString
	if err := s.Scan(src); err != nil || !s.Valid {
		return err
	}
	return json.Unmarshal([]byte(s.String), c.target)
}

// ListColumn keeps a slice in a column as JSON. An empty one is NULL, which costs a hook nothing to read.
type ListColumn[T any] struct{ list *[]T }

// List wraps a slice to write or to scan into. It reads as empty, never as nil.
func List[T any](list *[]T) ListColumn[T] { return ListColumn[T]{list} }

func (c ListColumn[T]) Value() (driver.Value, error) {
	if len(*c.list) == 0 {
		return nil, nil
	}
	return JSON(*c.list).Value()
}

func (c ListColumn[T]) Scan(src any) error {
	*c.list = []T{}
	return JSON(c.list).Scan(src)
}
