package document

import (
	"archive/zip"
	"bytes"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"codeberg.org/go-pdf/fpdf"
	"github.com/xuri/excelize/v2"

	"github.com/rltool/rltool/internal/testkit"
)

func word(part, body string) string {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	fmt.Fprintf(testkit.Must(archive.Create(part)), `<w:document xmlns:w="w"><w:body>%s</w:body></w:document>`, body)
	styles := testkit.Must(archive.Create("word/styles.xml"))
	fmt.Fprint(styles,
		`<w:styles xmlns:w="w"><w:style w:styleId="Titre2"><w:name w:val="heading 2"/></w:style></w:styles>`)
	_ = archive.Close()
	return file.String()
}

func pdfOf(pages ...string) string {
	var file bytes.Buffer
	p := fpdf.New("P", "mm", "A4", "")
	p.SetFont("Helvetica", "", 12)
	for _, page := range pages {
		p.AddPage()
		p.MultiCell(0, 5, page, "", "L", false)
	}
	_ = p.Output(&file)
	return file.String()
}

// stamped has its text in a form, as tools that stamp or merge pages leave it.
func stamped() string {
	var file bytes.Buffer
	p := fpdf.New("P", "mm", "A4", "")
	p.SetFont("Helvetica", "", 12)
	p.AddPage()
	p.UseTemplate(p.CreateTemplate(func(page *fpdf.Tpl) { page.Text(20, 20, "Below the stamp") }))
	p.Text(20, 60, "Paid")
	_ = p.Output(&file)
	return file.String()
}

func TestEachFormatGivesItsTextAndHeadingsOrSaysWhyNot(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"a.MD", "---\ntitle: T\n---\n# One\r\n\r\n```\r\n# code\r\n```\r\nTwo\r\n---\r\ntext",
			"[{title: T 0 0} {One 1 0} {```\n# code\n``` 0 0} {Two 2 0} {text 0 0}]"},
		{"a.txt", "\xff\xfeh\x00\xe9\x00", "[{hé 0 0}]"},
		{"a.txt", "caf\xe9", "not UTF-8"},
		{"a.html",
			"<nav>Home</nav><h2>A &amp; <b>B</b></h2><script>x</script><p>one\ntwo<table><tr><td>a<td><p>b<tr>" +
				"<td>c<td>d</table>", "[{A & B 2 0} {one two\n\na | b\nc | d 0 0}]"},
		{"a.docx",
			word("word/document.xml",
				`<w:p><w:pPr><w:pStyle w:val="Titre2"/></w:pPr><w:r><w:t>Top</w:t></w:r></w:p><w:p><w:r>`+
					`<w:t>Hel</w:t></w:r><w:del><w:t>x</w:t></w:del><w:r><w:t>lo</w:t></w:r></w:p>`),
			"[{Top 2 0} {Hello 0 0}]"},
		{"a.xhtml", `<script src="a.js"/><table><tr><td>run<td><pre>make</pre></table>`, "[{run | make 0 0}]"},
		{"a.docx", word("word/document2.xml", `<w:p><w:r><w:t>Online</w:t></w:r></w:p>`), "[{Online 0 0}]"},
		{"a.docx", "plain", "no Word file"},
		{"a.doc", "", "save it as .docx"},
		{"a.pdf", pdfOf("First line\nsecond line", "", "Last page"), "[{First line\nsecond line 0 1} {Last page 0 3}]"},
		{"a.pdf", "%PDF-2.0" + pdfOf("A reim-\nbursement")[8:], "[{A reimbursement 0 1}]"},
		{"a.pdf", stamped(), "[{Below the stamp\nPaid 0 1}]"},
		{"a.pdf", pdfOf(""), "OCR"},
		{"a.pdf", pdfOf("Cut short")[:300], "cannot be read as a PDF"},
	} {
		if testing.Short() && c.name == "a.pdf" { // PDFium is slow to compile under the race detector
			continue
		}
		blocks, err := Parse(c.name, []byte(c.content), "")
		got := fmt.Sprint(blocks)
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
		}
	}
}

func TestAMatchLateInALongLineIsShown(t *testing.T) {
	got := Matches("a", strings.Repeat("İ ", 500)+"the Code is 7", "code", 1)
	if !strings.HasSuffix(got[0], "İ the Code is 7") {
		t.Errorf("got %q", got)
	}
}

func TestAWorkbookIsReadRowByRow(t *testing.T) {
	book := excelize.NewFile()
	_ = book.SetSheetRow("Sheet1", "A1", &[]any{"pears", 17})
	folder := fstest.MapFS{"a.xlsx": {Data: testkit.Must(book.WriteToBuffer()).Bytes()}}
	if got := testkit.Must(Text(folder, "a.xlsx")); got != "Sheet1\n\npears | 17" {
		t.Errorf("got %q", got)
	}
}
