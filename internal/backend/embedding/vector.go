package embedding

import (
	"database/sql/driver"
	"encoding/binary"
	"math"

	"gonum.org/v1/gonum/blas/gonum"
)

// A Vector is an embedding with a Euclidean norm of 1. It is stored as little-endian float32s.
type Vector []float32

// Cosine returns the cosine similarity, which for unit vectors is the dot product. Both must come from one model.
func (v Vector) Cosine(other Vector) float32 {
	return gonum.Implementation{}.Sdot(len(v), v, 1, other, 1)
}

// normalize scales v in place to a norm of 1. A vector of zeros stays as it is.
func normalize(v Vector) Vector {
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
	if len(stored) == 0 {
		*v = nil
		return nil
	}
	*v = make(Vector, len(stored)/4)
	_, err := binary.Decode(stored, binary.LittleEndian, []float32(*v))
	return err
}
