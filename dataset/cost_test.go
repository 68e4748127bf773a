package dataset

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"

	"github.com/rltool/rltool/internal/testkit"
)

// A shape is a table of a question and further columns, the first of which is the answer.
type shape struct {
	name          string
	rows, columns int
	cell          func(row, column int) any
	// numberFormat is one of Excel's built-in ones, and far puts the last column at a sheet's right edge.
	numberFormat int
	far          bool
}

func shapes() []shape {
	whole := func(row, column int) any { return row + column }
	thousandths := func(row, _ int) any { return 1.001 + float64(row%499)/500 }
	fraction := func(row, column int) any { return float64(row+column) / 7 }
	distinct := func(row, column int) any { return fmt.Sprintf("note %d of row %d", column, row) }
	repeated := func(row, column int) any { return fmt.Sprint("level ", (row+column)%5) }
	moment := func(row, column int) any { return time.Unix(int64(1.7e9+977*row+60*column), 0).UTC() }
	return []shape{
		{name: "long", rows: 20_000, columns: 2, cell: whole},
		{name: "longer", rows: 80_000, columns: 2, cell: whole},
		{name: "wide", rows: 20, columns: 4_000, cell: whole},
		{name: "wider", rows: 20, columns: 16_000, cell: whole},
		{name: "distinct-text", rows: 20_000, columns: 6, cell: distinct},
		{name: "repeated-text", rows: 20_000, columns: 6, cell: repeated},
		{name: "thousandths", rows: 20_000, columns: 2, cell: thousandths},
		{name: "styled", rows: 20_000, columns: 6, cell: fraction, numberFormat: 4},
		{name: "times", rows: 20_000, columns: 3, cell: moment},
		{name: "sparse", rows: 5_000, columns: 3, cell: thousandths, far: true},
	}
}

// table has the header as its first row.
func (s shape) table() [][]any {
	table := [][]any{{"question", "answer"}}
	for column := 2; column < s.columns; column++ {
		table[0] = append(table[0], "c"+strconv.Itoa(column))
	}
	for row := range s.rows {
		question := fmt.Sprintf("A shop sells %d pens on Monday and twice as many on Tuesday. How many in all?", row)
		cells := []any{question}
		for column := 1; column < s.columns; column++ {
			cells = append(cells, s.cell(row, column))
		}
		table = append(table, cells)
	}
	return table
}

func (s shape) objects() (objects []map[string]any) {
	table := s.table()
	for _, cells := range table[1:] {
		object := map[string]any{}
		for i, cell := range cells {
			object[table[0][i].(string)] = cell
		}
		objects = append(objects, object)
	}
	return objects
}

func (s shape) writeJSONL(out *bytes.Buffer) error {
	for _, object := range s.objects() {
		out.Write(append(testkit.Must(json.Marshal(object)), '\n'))
	}
	return nil
}

func (s shape) writeCSV(out *bytes.Buffer) error {
	var records [][]string
	for _, cells := range s.table() {
		var record []string
		for _, cell := range cells {
			record = append(record, fmt.Sprint(cell))
		}
		records = append(records, record)
	}
	return csv.NewWriter(out).WriteAll(records)
}

func (s shape) writeParquet(out *bytes.Buffer) error {
	objects, group := s.objects(), parquet.Group{}
	for name, cell := range objects[0] {
		switch cell.(type) {
		case int:
			group[name] = parquet.Int(64)
		case float64:
			group[name] = parquet.Leaf(parquet.DoubleType)
		case time.Time:
			group[name] = parquet.Timestamp(parquet.Millisecond)
		default:
			group[name] = parquet.String()
		}
	}
	return parquet.Write(out, objects, parquet.NewSchema("row", group), parquet.PageBufferSize(4096))
}

// writeWorkbook keeps text in a table of shared strings, as Excel does.
func (s shape) writeWorkbook(out *bytes.Buffer) error {
	book := excelize.NewFile()
	defer book.Close()
	for row, cells := range s.table() {
		for column, cell := range cells {
			if s.far && column == s.columns-1 {
				column = excelize.MaxColumns - 1
				if row%100 != 0 { // the writer fills a row up to its last cell, so it cannot hold many of them
					continue
				}
			}
			name := testkit.Must(excelize.CoordinatesToCellName(column+1, row+1))
			if err := book.SetCellValue("Sheet1", name, cell); err != nil {
				return err
			}
		}
	}
	if s.numberFormat != 0 {
		style := testkit.Must(book.NewStyle(&excelize.Style{NumFmt: s.numberFormat}))
		last := testkit.Must(excelize.CoordinatesToCellName(s.columns, s.rows+1))
		if err := book.SetCellStyle("Sheet1", "B2", last, style); err != nil {
			return err
		}
	}
	return book.Write(out)
}

// BenchmarkFormats reads the same rows from each format. A cell should cost about the same however long or wide
// the table is, and no more than a few times what it costs as JSONL.
func BenchmarkFormats(b *testing.B) {
	for _, s := range shapes() {
		for _, format := range []struct {
			name  string
			write func(*bytes.Buffer) error
		}{{"jsonl", s.writeJSONL}, {"csv", s.writeCSV}, {"parquet", s.writeParquet}, {"xlsx", s.writeWorkbook}} {
			b.Run(s.name+"/"+format.name, func(b *testing.B) {
				var content bytes.Buffer
				if err := format.write(&content); err != nil {
					b.Fatal(err)
				}
				path := testkit.WriteFile(b, "table."+format.name, content.String())
				b.ReportAllocs()
				for b.Loop() {
					testkit.Must(Open(b.Context(), path, Options{}))
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*s.rows*s.columns), "ns/cell")
			})
		}
	}
}
