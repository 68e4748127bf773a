package dataset

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

func (r *fileReader) readParquet(file *os.File) (err error) {
	var names []string
	defer func() {
		if failure := recover(); failure != nil { // the library panics on what it does not support
			err = fmt.Errorf("this Parquet file cannot be read (%v); its columns are: %s",
				failure, strings.Join(names, ", "))
		}
	}()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	opened, err := parquet.OpenFile(file, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return fmt.Errorf("this Parquet file is damaged or cut short: %w", err)
	}
	schema := opened.Schema()
	for _, field := range schema.Fields() {
		names = append(names, field.Name())
	}
	if slices.ContainsFunc(schema.Columns(), func(path []string) bool { return len(path) > maxNesting }) {
		return errTooDeep
	}
	metadata, _ := opened.Lookup(featuresKey)
	features := r.featuresIn(metadata)
	reader := parquet.NewReader(opened)
	defer reader.Close()
	rows := make([]parquet.Row, 64)
	for at := 1; ; {
		n, readErr := reader.ReadRows(rows)
		for _, row := range rows[:n] {
			if err := r.addParquet(at, schema, features, row); err != nil {
				return err
			}
			at++
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return positionError{at, fmt.Errorf("%w; its columns are: %s", readErr, strings.Join(names, ", "))}
		}
	}
}

func (r *fileReader) addParquet(at int, schema *parquet.Schema, features any, row parquet.Row) error {
	size := 0
	for _, value := range row {
		size++
		if value.Kind() == parquet.ByteArray {
			size += len(value.ByteArray())
		}
	}
	if size > maxRowBytes {
		return positionError{at, errRowTooLarge}
	}
	object := map[string]any{}
	if err := schema.Reconstruct(&object, row); err != nil {
		return positionError{at, err}
	}
	for _, field := range schema.Fields() {
		if logical := field.Type().LogicalType(); logical != nil {
			if decimal, ok := logical.Value.(*format.DecimalType); ok {
				object[field.Name()] = decimalNumber(object[field.Name()], decimal.Scale)
			}
		}
	}
	return r.add(at, columnsOf(decodeFeature(features, asJSON(object)).(map[string]any)))
}

// decimalNumber applies a DECIMAL column's scale to its stored integer.
func decimalNumber(stored any, scale int32) any {
	switch v := stored.(type) {
	case int32, int64:
		return json.Number(fmt.Sprintf("%de-%d", v, scale))
	case []byte: // big-endian two's complement
		n := new(big.Int).SetBytes(v)
		if len(v) > 0 && v[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(v))))
		}
		return json.Number(fmt.Sprintf("%de-%d", n, scale))
	}
	return stored
}

// asJSON gives a Parquet or Arrow value the types that JSON's reader gives.
func asJSON(value any) any {
	switch v := value.(type) {
	case nil, bool, json.Number:
		return v
	case string:
		return strings.Clone(v) // the library reuses its buffers
	case []byte:
		return string(v)
	case map[string]any:
		for name, item := range v {
			v[name] = asJSON(item)
		}
		return v
	case []any:
		for i, item := range v {
			v[i] = asJSON(item)
		}
		return v
	case float32:
		return floatNumber(float64(v), 32)
	case float64:
		return floatNumber(v, 64)
	case int8, int16, int32, int64, uint8, uint16, uint32, uint64:
		return json.Number(fmt.Sprint(v))
	}
	return fmt.Sprint(value)
}

// floatNumber reads NaN as missing, which is what pandas means by it.
func floatNumber(value float64, bits int) any {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return nil
	}
	return json.Number(strconv.FormatFloat(value, 'f', -1, bits))
}
