package embedding

import (
	"database/sql/driver"
	"encoding/binary"
	"math"

	"gonum.org/v1/gonum/blas/gonum"
)

// A Vector has length 1. It is stored as little-endian float32s.
type Vector []float32

// Cosine needs two vectors of one model.
func (v Vector) Cosine(other Vector) float32 {
	return gonum.Implementation{}.Sdot(len(v), v, 1, other, 1)
}

func unit(v Vector) Vector {
	if length := float32(math.Sqrt(float64(v.Cosine(v)))); length > 0 {
		for i := range v {
			v[i] /= length
		}
	}
	return v
}

// Value implements [driver.Valuer].
func (v Vector) Value() (driver.Value, error) {
	if v == nil {
		return nil, nil
	}
	return binary.Append(nil, binary.LittleEndian, []float32(v))
}

// Scan implements [database/sql.Scanner].
func (v *Vector) Scan(column any) error {
	stored, _ := column.([]byte)
	if *v = nil; len(stored) == 0 {
		return nil
	}
	*v = make(Vector, len(stored)/4)
	_, err := binary.Decode(stored, binary.LittleEndian, []float32(*v))
	return err
}
