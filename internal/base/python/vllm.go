package python

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// VLLMVariable names a vllm program to use in place of the locked one.
const VLLMVariable = "RLTOOL_VLLM"

// What the locked vLLM needs. It is built for CUDA 13, and its kernels for LoRA need a card with bf16.
const (
	vllmLeastDriver     = 580
	vllmLeastCapability = 80
)

// ErrNoCard says that the machine has no NVIDIA card, or that the user has hidden it.
var ErrNoCard = errors.New("there is no NVIDIA card")

// CheckVLLM says why [VLLM] would have no program for this machine's card. It builds nothing.
func CheckVLLM(ctx context.Context) error {
	gpu, found := findCard(ctx, loadedDriver)
	if !found || cardsAreHidden() {
		return ErrNoCard
	}
	if os.Getenv(VLLMVariable) != "" {
		return nil
	}
	return suitsVLLM(runtime.GOOS, gpu)
}

func suitsVLLM(system string, gpu card) error {
	switch {
	case system != "linux":
		return errors.New("vLLM runs only on Linux, which WSL provides")
	case gpu.capability != 0 && gpu.capability < vllmLeastCapability:
		return errors.New("vLLM needs a card with bf16, which came with Ampere")
	case gpu.driver < vllmLeastDriver:
		return fmt.Errorf("vLLM needs NVIDIA's driver %d or later, and this is %d", vllmLeastDriver, gpu.driver)
	}
	return nil
}

// VLLM returns the command that $RLTOOL_VLLM names, or else that of the locked environment, which it builds on first
// use. flags are those that this vLLM needs on this card.
func VLLM(ctx context.Context, status func(string)) (program string, flags []string, err error) {
	if named := os.Getenv(VLLMVariable); named != "" {
		if program, err = exec.LookPath(named); err != nil {
			return "", nil, fmt.Errorf("%s must name the vllm program: %w", VLLMVariable, err)
		}
		return program, nil, nil
	}
	locked := environment{lock: embedded("vllm.lock"), size: "for vLLM, 6.5 GB, a few minutes", needsCUDA: true}
	interpreter, err := locked.open(ctx, status)
	if err != nil {
		return "", nil, err
	}
	// On a data centre's Blackwell, vLLM would choose kernels that the lock leaves out.
	if gpu, _ := findCard(ctx, loadedDriver); gpu.capability >= 100 && gpu.capability < 120 {
		flags = []string{"--attention-backend", "TRITON_ATTN"}
	}
	return filepath.Join(filepath.Dir(interpreter), "vllm"), flags, nil
}
