package testkit

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"testing"
	"time"

	"github.com/rltool/rltool/internal/base/python"
)

// NeedProgram returns a program's path, and skips the test where it is not on the PATH.
func NeedProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil || testing.Short() {
		t.Skipf("needs %s on the PATH, and no -short; conda-forge has llama.cpp and ollama", name)
	}
	return path
}

// StartServer runs a real server on a free loopback port until the test ends, and returns its URL once health answers.
func StartServer(t testing.TB, health string, command func(port int) *exec.Cmd) string {
	t.Helper()
	free := Must(net.Listen("tcp", "127.0.0.1:0"))
	port := free.Addr().(*net.TCPAddr).Port
	_ = free.Close()
	cmd := command(port)
	process := Must(python.StartServer(cmd.Path, cmd, io.Discard))
	t.Cleanup(process.Stop)
	url := fmt.Sprint("http://127.0.0.1:", port)
	for !answersOK(url + health) {
		select {
		case <-process.Exited():
			t.Fatal(process.Ended())
		case <-time.After(50 * time.Millisecond):
		}
	}
	return url
}

func answersOK(url string) bool {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return false
	}
	return response.Body.Close() == nil && response.StatusCode == http.StatusOK
}
