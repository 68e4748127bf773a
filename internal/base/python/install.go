package python

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

// requirementsFile, in an environment, lists what was installed from PyPI.
const requirementsFile = "requirements.txt"

var (
	gpuPackages = regexp.MustCompile(`(?m)^(nvidia-|cuda-|triton==).*\n`)
	torchPin    = regexp.MustCompile(`(?m)^torch==\S+`)
	// What uv and pip say of a download of 10 MB or more, and of installing.
	largeDownload = regexp.MustCompile(`Downloading (?:\S*/)?([\w.-]+?)(?:-\d\S*)? ` +
		`(\((?:\d\d[\d.]* ?M|[\d.]+ ?G)i?B\))`)
	installing = regexp.MustCompile(`^(Installing collected|Prepared \d+) package`)
)

const networkAdvice = "Check the network and the disk, and run the command again. " +
	"Set HTTPS_PROXY for a proxy, or PIP_INDEX_URL and RLTOOL_TORCH_INDEX for mirrors"

var withoutPyTorch = map[string]string{
	"darwin/amd64": "PyPI has no current PyTorch for Intel Macs. " +
		"Use rltool's Docker image, or give --python an environment that has it",
	"windows/arm64": "PyPI has no PyTorch for Windows on Arm. Use WSL, or give --python an environment that has it",
}

// An installation builds one environment. uv and pip both honour the proxy variables.
type installation struct {
	dir    string
	status func(string)
	// unread is the end of the installer's output, until its line is whole.
	unread []byte
}

func (in *installation) install(ctx context.Context, e environment) error {
	create, add, err := in.commands(ctx)
	if err != nil {
		return err
	}
	if err := in.run(ctx, create); err != nil {
		return fmt.Errorf("%w\n%s", err, installAdvice())
	}
	switch {
	case e.needsCUDA || e.torch.isOnPyPI(runtime.GOOS):
		err = in.addLock(ctx, add, e.lock)
	case e.torch == torchBuild{}:
		err = in.addWithoutGPU(ctx, add, e.lock)
	default:
		err = in.addWithTorch(ctx, add, e.lock, e.torch)
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, cmp.Or(withoutPyTorch[runtime.GOOS+"/"+runtime.GOARCH], networkAdvice))
	}
	return nil
}

// addWithoutGPU takes PyTorch's build for the CPU if it can, since PyPI's brings gigabytes of CUDA on Linux.
func (in *installation) addWithoutGPU(ctx context.Context, add []string, lock []byte) error {
	pin := string(torchPin.Find(lock))
	if pin != "" && runtime.GOOS == "linux" && cpuIndexAnswers(ctx) {
		if err := in.run(ctx, add, "--no-deps", "--index-url", torchIndex("cpu"), pin); err == nil {
			lock = gpuPackages.ReplaceAll(lock, nil)
		}
	}
	return in.addLock(ctx, add, lock)
}

// addWithTorch puts a build from PyTorch's index, and the CUDA libraries that it names, in place of the lock's.
func (in *installation) addWithTorch(ctx context.Context, add []string, lock []byte, torch torchBuild) error {
	// As an extra index it also wins over a mirror that the user gave uv. No other index has this version.
	indexArgs := []string{"--extra-index-url", torchIndex(torch.backend), "torch==" + torch.version()}
	fromIndex := slices.Concat(add, indexArgs)
	// First, so that an index that cannot be reached costs no other download.
	if err := in.run(ctx, fromIndex, "--no-deps"); err != nil {
		return err
	}
	others := torchPin.ReplaceAll(gpuPackages.ReplaceAll(lock, nil), nil)
	if err := in.addLock(ctx, add, others); err != nil {
		return err
	}
	// Last, so that PyTorch's other dependencies are already there in their locked versions.
	return in.run(ctx, fromIndex)
}

func (in *installation) addLock(ctx context.Context, add []string, lock []byte) error {
	requirements := filepath.Join(in.dir, requirementsFile)
	if err := os.WriteFile(requirements, lock, 0o644); err != nil {
		return err
	}
	return in.run(ctx, add, "--no-deps", "-r", requirements)
}

// commands returns those that create an environment and add packages to it.
func (in *installation) commands(ctx context.Context) (create, add []string, err error) {
	if uv, err := exec.LookPath("uv"); err == nil {
		return []string{uv, "venv", "--no-project", "--python", ">=3.11,<3.15", in.dir},
			[]string{uv, "pip", "install", "--python", interpreter(in.dir)}, nil
	}
	for _, name := range []string{"python3", "python", "py", "python3.14", "python3.13", "python3.12", "python3.11"} {
		if in.run(ctx, []string{name, "-c", "import sys, ensurepip; sys.exit(sys.version_info < (3, 11))"}) == nil {
			return []string{name, "-m", "venv", in.dir},
				[]string{interpreter(in.dir), "-m", "pip", "install", "--no-compile"}, nil
		}
	}
	return nil, nil, errors.New("found neither uv nor a Python of 3.11 or later with its venv module.\n" +
		installAdvice())
}

func installAdvice() string {
	command := "curl -LsSf https://astral.sh/uv/install.sh | sh"
	switch runtime.GOOS {
	case "darwin":
		command = "brew install uv"
	case "windows":
		command = "winget install astral-sh.uv"
	}
	return "Install uv, which brings its own Python: " + command
}

func cpuIndexAnswers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, torchIndex("cpu")+"/torch/", nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func (in *installation) run(ctx context.Context, command []string, args ...string) error {
	var log tail
	cmd := exec.CommandContext(ctx, command[0], slices.Concat(command[1:], args)...)
	// With this variable uv would install another build of PyTorch than the one that the cache is keyed by.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "UV_TORCH_BACKEND=")
	})
	// uv does not read pip's mirror. One that the user gave uv comes later, and wins.
	if mirror := os.Getenv("PIP_INDEX_URL"); mirror != "" {
		cmd.Env = append([]string{"UV_INDEX_URL=" + mirror}, cmd.Env...)
	}
	cmd.Stdout = io.MultiWriter(&log, in)
	cmd.Stderr = cmd.Stdout
	cmd.WaitDelay = time.Second
	release, err := startTethered(cmd)
	if err == nil {
		err = cmd.Wait()
		release()
	}
	if err != nil {
		return fmt.Errorf("building the Python environment: %s: %w\n%s", cmd, err, &log)
	}
	return nil
}

// Write passes on what the installer says of its progress.
func (in *installation) Write(output []byte) (int, error) {
	lines := bytes.Split(append(in.unread, output...), []byte("\n"))
	in.unread = lines[len(lines)-1]
	for _, line := range lines[:len(lines)-1] {
		if found := largeDownload.FindSubmatch(line); found != nil {
			in.status(fmt.Sprintf("  downloading %s %s", found[1], found[2]))
		} else if installing.Match(line) {
			in.status("  installing")
		}
	}
	return len(output), nil
}
