package python

import (
	"fmt"
	"strings"
	"testing"
)

func TestALeakReportDoesNotHideTheCause(t *testing.T) {
	var log tail
	fmt.Fprint(&log, "RuntimeError: the cause\n",
		"nanobind: leaked 1 instances!\n - leaked instance 0x151fb0042ba0 of type \"triton._C.libtriton.ir.context\"\n",
		"nanobind: leaked 209 functions!\n", strings.Repeat(" - leaked function \"__init__\"\n", 2*tailLines),
		" - ... skipped remainder\n",
		"nanobind: this is likely caused by a reference counting issue in the binding code.\n",
		"See https://nanobind.readthedocs.io/en/latest/refleaks.html")
	if got := log.String(); got != "  RuntimeError: the cause" {
		t.Errorf("quoted:\n%s", got)
	}
}
