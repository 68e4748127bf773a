package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	image            = "docker.io/library/python:3.12-slim"
	containerScratch = "/scratch"
)

// A containerEngine runs each process in a new container, which has no network and no folder of the host's.
type containerEngine struct {
	runtime string
	limits  limits
}

func openContainer(ctx context.Context, s *Sandbox) (engine, error) {
	failure := errors.New("neither docker nor podman is installed")
	for _, name := range []string{"docker", "podman"} {
		runtime, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		if exec.CommandContext(ctx, runtime, "image", "inspect", image).Run() != nil {
			s.status("Fetching " + image + " for the sandbox, once")
			if log, err := exec.CommandContext(ctx, runtime, "pull", image).CombinedOutput(); err != nil {
				failure = fmt.Errorf("%s cannot fetch %s (%w): %s", name, image, err, lastLine(string(log)))
				continue
			}
		}
		return containerEngine{runtime: runtime, limits: s.limits}, nil
	}
	return nil, failure
}

func (c containerEngine) String() string { return "containers of " + filepath.Base(c.runtime) }

func (containerEngine) close() {}

func (c containerEngine) arguments(name string) []string {
	l := c.limits
	arguments := []string{
		"run", "--rm", "--interactive", "--name=" + name, "--log-driver=none",
		"--network=none", "--read-only", "--user=65534:65534", "--cap-drop=ALL", "--security-opt=no-new-privileges",
		fmt.Sprintf("--tmpfs=%s:mode=1777,size=%d", containerScratch, l.Files*l.FileBytes),
		"--workdir=" + containerScratch,
		fmt.Sprint("--memory=", l.MemoryBytes), fmt.Sprint("--pids-limit=", l.Threads), "--cpus=1",
	}
	for _, variable := range environment(containerScratch) {
		arguments = append(arguments, "--env="+variable)
	}
	// Both runtimes would pass on the user's proxies, whose addresses may hold passwords.
	for _, proxy := range []string{"http_proxy", "https_proxy", "ftp_proxy", "all_proxy"} {
		arguments = append(arguments, "--env="+proxy+"=", "--env="+strings.ToUpper(proxy)+"=")
	}
	// The first process keeps the time, so the container ends even if rltool is killed.
	command := []string{image, "timeout", "--signal=KILL", strconv.Itoa(l.WallSeconds), "python"}
	return slices.Concat(arguments, command, pythonArguments)
}

func (c containerEngine) start(stdio [3]*os.File, input io.Writer) (stopFunc, error) {
	name := "rltool-sandbox-" + strings.ToLower(rand.Text())
	cmd := exec.Command(c.runtime, c.arguments(name)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdio[0], stdio[1], stdio[2]
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	started := time.Now()
	go func() { // if this fails, the guest never says that it is ready
		_, _ = io.Copy(input, loaderInput(guestModules, map[string]any{"limits": c.limits}))
	}()
	return func() (bool, error) {
		ran := time.Since(started)
		// Killing the runtime's client would leave the container running. This fails if it has gone already.
		_ = exec.Command(c.runtime, "rm", "--force", name).Run()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		// The program may exit with any status, so it takes another question to know that the runtime has failed.
		if cmd.ProcessState.ExitCode() > 0 && exec.Command(c.runtime, "image", "inspect", image).Run() != nil {
			return false, fmt.Errorf("the sandbox failed: %s no longer answers", c.runtime)
		}
		return ran >= time.Duration(c.limits.CPUSeconds)*time.Second, nil
	}, nil
}
