package dataset

import (
	"archive/zip"
	"encoding/json"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

// writeWorkbook packs a sheet's rows. Style 1 is a date, 2 a time stamp and 3 a rounded number.
func writeWorkbook(t *testing.T, rows string) string {
	var packed strings.Builder
	archive := zip.NewWriter(&packed)
	for name, content := range map[string]string{
		"_rels/.rels": `<Relationships><Relationship Type="x/officeDocument" Target="xl/workbook.xml"/>` +
			`</Relationships>`,
		"xl/workbook.xml": `<workbook xmlns:r="r"><workbookPr date1904="1"/>
			<sheets><sheet name="Quiz" r:id="a"/></sheets></workbook>`,
		"xl/_rels/workbook.xml.rels": `<Relationships><Relationship Id="a" Target="/xl/quiz.xml"/></Relationships>`,
		"xl/sharedStrings.xml": `<sst><si><t>question</t></si><si><t>answer</t></si>
			<si><r><t>東京</t></r> <r><t>_x0021_ &amp; _x005F_x0021_</t></r><rPh><t>トウキョウ</t></rPh></si></sst>`,
		"xl/styles.xml": `<styleSheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">
			<numFmts><numFmt numFmtId="164" formatCode="yyyy-mm-dd hh:mm"/></numFmts>
			<cellXfs><xf/><xf numFmtId="15"/><xf numFmtId="164"/><xf numFmtId="3"/></cellXfs></styleSheet>`,
		"xl/quiz.xml": `<x:worksheet xmlns:x="x"><x:sheetData><x:row><x:c t="s"><x:v>0</x:v></x:c><x:c t="s">` +
			`<x:v>1</x:v></x:c>
			<x:c r="XFD1" t="str"><x:v>far</x:v></x:c></x:row>` + rows,
	} {
		testkit.Must(testkit.Must(archive.Create(name)).Write([]byte(content)))
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return testkit.WriteFile(t, "quiz.xlsx", packed.String())
}

func asking(answer string) string {
	return `<row><c t="inlineStr"><is><t>Q</t></is></c>` + answer + `</row>`
}

func TestASheetAsOtherProgramsWriteIt(t *testing.T) {
	rows := `<row r="900000"><c t="s"><v>2</v></c><c><f>1+1</f><v>2</v></c><c r="XFD900000"><v>5</v></c></row>`
	for _, answer := range []string{
		`<c s="1"><v>366</v></c>`, `<c s="1"><v>367</v></c>`, `<c s="2"><v>366.5</v></c>`, `<c s="2"><v>366.75</v></c>`,
		`<c s="3"><v>10.5</v></c>`, `<c s="3"><v>10.75</v></c>`, `<c s="99"><v>4</v></c>`, `<c t="b"><v>0</v></c>`,
	} {
		rows += asking(answer)
	}
	path := writeWorkbook(t, rows+`</x:sheetData></x:worksheet>`)
	// Day 0 of this workbook is 1 January 1904, a leap year.
	const want = "東京! & _x0021_>2|Q>1-Jan-05|Q>2-Jan-05|Q>1905-01-01 12:00|Q>1905-01-01 18:00|Q>10.5|Q>10.75|Q>4|" +
		"Q>FALSE"
	if got := summary(t, path, Options{}); got != want {
		t.Fatal(got)
	}
	if got := testkit.Must(Open(t.Context(), path, Options{})).whole[0].Columns.Get("far"); got != json.Number("5") {
		t.Errorf("the last column has %#v", got)
	}
}

func TestADamagedSheetIsNotReadInPart(t *testing.T) {
	for _, rest := range []string{`<row><c>`, asking(`<c t="s"><v>3</v></c>`) + `</x:sheetData></x:worksheet>`} {
		got := summary(t, writeWorkbook(t, asking(`<c><v>1</v></c>`)+rest), Options{})
		if !strings.Contains(got, `"Quiz" is damaged near row 3`) {
			t.Errorf("%s gave %s", rest, got)
		}
	}
}
