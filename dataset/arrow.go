package dataset

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// Feather has 65,536 rows to a batch, which long rows take past the library's own limit.
const maxBatchBytes = 1<<31 - 1

type batchReader interface {
	Schema() *arrow.Schema
	Read() (arrow.RecordBatch, error)
}

// readArrowFile reads Arrow's file format, which is also Feather's.
func (r *fileReader) readArrowFile(file *os.File) error {
	return r.readArrow(func() (batchReader, error) {
		return ipc.NewFileReader(file, ipc.WithBodySizeLimit(maxBatchBytes))
	})
}

// readArrowStream reads Arrow's streaming format, in which `datasets` saves.
func (r *fileReader) readArrowStream(in io.Reader) error {
	return r.readArrow(func() (batchReader, error) { return ipc.NewReader(in, ipc.WithBodySizeLimit(maxBatchBytes)) })
}

func (r *fileReader) readArrow(open func() (batchReader, error)) (err error) {
	defer func() {
		if failure := recover(); failure != nil { // the library trusts the offsets in a file
			err = damagedArrow(fmt.Errorf("%v", failure))
		}
	}()
	batches, err := open()
	if err != nil {
		return damagedArrow(err)
	}
	metadata, _ := batches.Schema().Metadata().GetValue(featuresKey)
	features := r.featuresIn(metadata)
	for at := 1; ; {
		batch, err := batches.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return damagedArrow(err)
		}
		for i := range int(batch.NumRows()) {
			var row arrowRow
			object := row.object(batch.Schema().Fields(), batch.Column, i)
			if row.size > maxRowBytes {
				return positionError{at, errRowTooLarge}
			}
			if err := r.add(at, columnsOf(decodeFeature(features, object).(map[string]any))); err != nil {
				return err
			}
			at++
		}
	}
}

func damagedArrow(err error) error {
	return fmt.Errorf("this Arrow file is damaged or cut short: %w", err)
}

// An arrowRow gives a row's values the types that JSON's reader gives, and stops once they are over the limit.
type arrowRow struct{ size int }

func (row *arrowRow) object(fields []arrow.Field, column func(int) arrow.Array, i int) map[string]any {
	object := make(map[string]any, len(fields))
	for n, field := range fields {
		object[field.Name] = row.value(column(n), i)
	}
	return object
}

func (row *arrowRow) value(column arrow.Array, i int) any {
	row.size++
	if row.size > maxRowBytes || column.IsNull(i) {
		return nil
	}
	switch c := column.(type) {
	case *array.Struct:
		return row.object(c.DataType().(*arrow.StructType).Fields(), c.Field, i)
	case *array.Dictionary: // a category of pandas
		return row.value(c.Dictionary(), c.GetValueIndex(i))
	case array.ExtensionArray:
		return row.value(c.Storage(), i)
	case *array.Map:
		object := map[string]any{}
		for n, end := c.ValueOffsets(i); n < end && row.size <= maxRowBytes; n++ {
			object[fmt.Sprint(row.value(c.Keys(), int(n)))] = row.value(c.Items(), int(n))
		}
		return object
	case array.ListLike:
		list := []any{}
		for n, end := c.ValueOffsets(i); n < end && row.size <= maxRowBytes; n++ {
			list = append(list, row.value(c.ListValues(), int(n)))
		}
		return list
	case *array.Float16:
		return floatNumber(float64(c.Value(i).Float32()), 32)
	case *array.Float32:
		return floatNumber(float64(c.Value(i)), 32)
	case *array.Float64:
		return floatNumber(c.Value(i), 64)
	}
	if id := column.DataType().ID(); arrow.IsInteger(id) || arrow.IsDecimal(id) {
		return json.Number(column.ValueStr(i))
	}
	value := asJSON(column.GetOneForMarshal(i))
	text, _ := value.(string)
	row.size += len(text)
	return value
}
