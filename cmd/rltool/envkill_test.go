//go:build linux

package main

import (
	"fmt"
	"os"
	"testing"

	"github.com/rltool/rltool/internal/run"
)

func TestARunThatIsKilledInAWorldLeavesNoProcessAndResumesInTheSameWorlds(t *testing.T) {
	withWorlds(t)
	rltool(t, 0, trainInWorld+"Stalls --out unbroken")
	write(t, "stall", "")
	cmd, _ := launch(t, trainInWorld+"Stalls --out r")
	await(t, "a step hangs, with a child of its own", func() bool {
		_, err := os.Stat("stalled")
		return err == nil
	})
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	await(t, "all its processes have ended", nothingRunsHere)

	has(t, decode(t, rltool(t, 0, "train --resume r --json").stdout), map[string]any{"steps": 2})
	await(t, "the resumed run's processes have ended", nothingRunsHere)
	resumed, unbroken := openingsIn(t, run.Dir("r").StepFiles()[1]), openingsIn(t, run.Dir("unbroken").StepFiles()[1])
	if fmt.Sprint(resumed) != fmt.Sprint(unbroken) {
		t.Errorf("it met %s, and not %s", resumed, unbroken)
	}
}
