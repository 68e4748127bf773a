package python

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"time"
)

// A card is what decides which build of PyTorch an NVIDIA GPU can run.
type card struct {
	// driver is the major version, such as 580.
	driver int
	// capability is the compute capability in tenths, such as 86 for 8.6, or 0 if it is not known.
	capability int
}

// Linux has this file once the driver is loaded, even where nvidia-smi is missing or broken.
const loadedDriver = "/sys/module/nvidia/version"

var (
	driverVersion     = regexp.MustCompile(`\b(\d{3,})\.\d+`)
	computeCapability = regexp.MustCompile(`(?m), *(\d{1,2})\.(\d)\s*$`)
)

// findCard returns the newest card that has a driver. Without a driver no build can use one, and the worker says so.
func findCard(ctx context.Context, driverFile string) (c card, found bool) {
	listing, err := queryCards(ctx, "driver_version,compute_cap")
	if err != nil {
		listing, _ = os.ReadFile(driverFile) // no file means no driver
	}
	version := driverVersion.FindSubmatch(listing)
	if version == nil {
		return card{}, false
	}
	c.driver, _ = strconv.Atoi(string(version[1])) // the patterns match only digits
	for _, parts := range computeCapability.FindAllStringSubmatch(string(listing), -1) {
		capability, _ := strconv.Atoi(parts[1] + parts[2])
		c.capability = max(c.capability, capability)
	}
	return c, true
}

// queryCards returns a line for each card, with these fields of it.
func queryCards(ctx context.Context, fields string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	query := exec.CommandContext(ctx, "nvidia-smi", "--query-gpu="+fields, "--format=csv,noheader")
	query.WaitDelay = time.Second
	return query.Output()
}

// cardsAreHidden reports whether the user has chosen the CPU through CUDA's own variable.
func cardsAreHidden() bool {
	visible, set := os.LookupEnv(CardsVariable)
	return set && (visible == "" || visible == "-1")
}
