package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/elastic/go-seccomp-bpf/arch"
)

var smallLimits = limits{
	CPUSeconds: 10, WallSeconds: 100, MemoryBytes: 256 << 20, Threads: 8, Files: 16, FileBytes: 64 << 10,
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// opened skips the test on a kernel without Landlock.
func opened(t testing.TB, s *Sandbox) *Sandbox {
	t.Helper()
	if landlockABI() == 0 {
		t.Skip(errNoLandlock)
	}
	t.Cleanup(func() { _ = s.Close() })
	if _, err := s.Open(t.Context()); err != nil {
		t.Fatal(err)
	}
	return s
}

func run(t testing.TB, s *Sandbox, code string) Result {
	t.Helper()
	result, err := s.Run(t.Context(), code)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// worksOutside shows that it is the sandbox which stops a program.
func worksOutside(t *testing.T, s *Sandbox, code string) {
	t.Helper()
	cmd := exec.Command(s.engine.(*kernelEngine).python.executable, "-I", "-S", "-c", code)
	cmd.Dir = t.TempDir()
	if log, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("outside the sandbox, %q failed: %s", code, log)
	}
}

func isStopped(t *testing.T, s *Sandbox, code, wantError string) {
	t.Helper()
	if got := run(t, s, code); !strings.Contains(got.Error, wantError) {
		t.Errorf("%q gave %+v, want the error %s", code, got, wantError)
	}
	worksOutside(t, s, code)
}

func newFile(folder, name string) string {
	path := filepath.Join(folder, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte("42"), 0o644)); err != nil {
		panic(err)
	}
	return path
}

func TestOrdinaryProgramsWork(t *testing.T) {
	s := opened(t, new(Sandbox))
	for code, want := range map[string]string{
		"print('é'); 6 * 7":                        "é\n42\n",
		"if __name__ == '__main__': print('main')": "main\n",
		"import hashlib, zlib, decimal, statistics, uuid, secrets, mimetypes, unittest, dataclasses, logging\n" +
			"hashlib.sha256(zlib.compress(b'')).name, mimetypes.guess_type('a.html')[0]": "('sha256', 'text/html')\n",
		"import sqlite3\nc = sqlite3.connect('a.db')\nc.executescript('create table t(x); insert into t values(3)')\n" +
			"c.execute('select x from t').fetchall()": "[(3,)]\n",
		"from concurrent.futures import ThreadPoolExecutor\n" +
			"sum(ThreadPoolExecutor(16).map(abs, range(-100, 0)))": "5050\n",
		"import threading\nthreading.Timer(0.01, print, ['late']).start()": "late\n",
		"import os, pathlib, shutil, tempfile\nwith tempfile.TemporaryDirectory() as d:\n" +
			"  pathlib.Path('a').write_text('kept')\n  print(open(shutil.copy2('a', d)).read())\n" +
			"  shutil.move('a', d + '/b')": "kept\n",
		"import os, signal\nsignal.signal(signal.SIGUSR1, lambda *_: print('own'))\n" +
			"os.kill(os.getpid(), signal.SIGUSR1)": "own\n",
		"import asyncio\nasyncio.run(asyncio.to_thread(abs, -7))": "7\n",
		"import sys\nprint(repr(sys.stdin.read()))\nsys.exit(0)":  "''\n",
	} {
		if got := run(t, s, code); got != (Result{Output: want}) {
			t.Errorf("%q gave %+v, want %q", code, got, want)
		}
	}
	want := Result{Output: "1\n", Error: "ZeroDivisionError: division by zero (line 2)"}
	if got := run(t, s, "print(1)\n1 / 0"); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestFilesOutsideCannotBeReadOrWritten(t *testing.T) {
	for _, abi := range []int{1, landlockABI()} {
		s := opened(t, &Sandbox{landlockABI: &abi})
		for _, action := range []string{
			"open(file).read()", "os.listdir(folder)", "open(file, 'a')", "open(folder + '/new', 'w')",
			"os.mkdir(folder + '/new')", "os.remove(file)", "os.rename(file, file + '2')", "os.truncate(file, 0)",
			"os.open(file, os.O_RDONLY | os.O_TRUNC)", "os.open(file, os.O_WRONLY | os.O_RDWR | os.O_TRUNC)",
			"os.symlink(file, 'link'); open('link').read()", "os.link(file, 'link')",
			"os.chown(file, os.getuid(), -1)",
			fmt.Sprintf("open('/proc/%d/environ').read()", os.Getpid()), "open('/etc/passwd').read()",
		} {
			file := newFile(t.TempDir(), "golds.jsonl")
			code := fmt.Sprintf("import os\nfile, folder = %q, %q\n%s", file, filepath.Dir(file), action)
			isStopped(t, s, code, "PermissionError")
		}
	}
}

func TestMetadataOutsideStays(t *testing.T) {
	s := opened(t, new(Sandbox))
	file := newFile(t.TempDir(), "mine")
	before := must(os.Stat(file))
	code := fmt.Sprintf("import os\nos.chmod(%q, 0o600)\nos.utime(%[1]q, (1, 1))", file)
	run(t, s, code)
	if after := must(os.Stat(file)); after.Mode() != before.Mode() || !after.ModTime().Equal(before.ModTime()) {
		t.Errorf("the file now has the mode %v and the time %v", after.Mode(), after.ModTime())
	}
	worksOutside(t, s, code)
	if after := must(os.Stat(file)); after.Mode() != 0o600 || after.ModTime().Unix() != 1 {
		t.Error("outside the sandbox, the program changed nothing either")
	}
	got := run(t, s, fmt.Sprintf("import os\nos.setxattr(%q, 'user.a', b'')", file))
	if !strings.Contains(got.Error, "PermissionError") {
		t.Errorf("setting an attribute gave %+v", got)
	}
}

// The Python is one of the test's own, in a project's folder, with links to the real one's standard library.
func TestOnlyPythonsOwnCodeIsReadableInItsFolders(t *testing.T) {
	system := opened(t, new(Sandbox))
	executable := must(filepath.EvalSymlinks(system.engine.(*kernelEngine).python.executable))
	library := strings.TrimSpace(run(t, system, "import os\nprint(os.path.dirname(os.__file__))").Output)
	prefix := filepath.Join(t.TempDir(), ".venv")
	own := filepath.Join(prefix, filepath.Base(filepath.Dir(library)), filepath.Base(library))
	private := []string{
		newFile(own, "golds.jsonl"), newFile(own, "site-packages/answers.py"), newFile(prefix, "bin/key"),
		newFile(filepath.Dir(prefix), "reward.py"),
	}
	copied := filepath.Join(prefix, "bin", "python")
	if log, err := exec.Command("sh", "-c", `cp "$1" "$2" && cd "$3" && for entry in *; do
		case $entry in *-packages | test) ;; *) cp -Rs "$PWD/$entry" "$4" ;; esac; done`,
		"sh", executable, copied, library, own).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, log)
	}
	t.Setenv("LD_LIBRARY_PATH", filepath.Dir(library))
	s := opened(t, &Sandbox{Python: prefix})
	if got := run(t, s, "import fractions, wave\nwave.__file__"); !strings.Contains(got.Output, own) {
		t.Fatalf("the standard library is not the test's own: %+v", got)
	}
	for _, file := range private {
		isStopped(t, s, fmt.Sprintf("open(%q).read()", file), "PermissionError")
	}
}

func TestVariablesAreNotInherited(t *testing.T) {
	t.Setenv("PLAIN_NAME", "hidden")
	isStopped(t, opened(t, new(Sandbox)), "import os\nos.environ['PLAIN_NAME']", "KeyError")
}

func TestNoSocketCanBeOpened(t *testing.T) {
	// As a shell may leave one to rltool, this descriptor stays open in its children.
	inherited := must(syscall.Open(newFile(t.TempDir(), "inherited"), syscall.O_RDONLY, 0))
	defer syscall.Close(inherited)
	high, _, _ := syscall.Syscall(syscall.SYS_FCNTL, uintptr(inherited), syscall.F_DUPFD, 200)
	defer syscall.Close(int(high))
	s := opened(t, new(Sandbox))
	tcp := must(net.Listen("tcp", "127.0.0.1:0"))
	defer tcp.Close()
	udp := must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer udp.Close()
	local := must(net.Listen("unix", filepath.Join(t.TempDir(), "s")))
	defer local.Close()
	for _, action := range []string{
		fmt.Sprintf("socket().connect(('127.0.0.1', %d))", tcp.Addr().(*net.TCPAddr).Port),
		fmt.Sprintf("socket(type=SOCK_DGRAM).sendto(b'', ('127.0.0.1', %d))", udp.LocalAddr().(*net.UDPAddr).Port),
		fmt.Sprintf("socket(AF_UNIX).connect(%q)", local.Addr()),
		"socketpair()",
	} {
		isStopped(t, s, "from _socket import *\n"+action, "PermissionError")
	}
	// It has only its standard files, and its line to rltool.
	const kinds = "import os, stat\ndef kind(fd):\n  try: return stat.filemode(os.fstat(fd).st_mode)[0]\n" +
		"  except OSError: return ''\nprint(''.join(map(kind, range(1024))))"
	if got := run(t, s, kinds); got.Output != "cpppp\n" {
		t.Errorf("its descriptors are %+v", got)
	}
}

func TestOtherProcessesAreOutOfReach(t *testing.T) {
	s := opened(t, new(Sandbox))
	other := exec.Command("sleep", "600")
	if err := other.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = other.Process.Kill(), other.Wait() }()
	start := fmt.Sprintf("import ctypes, fcntl, os, resource, signal\npid = %d\n", other.Process.Pid)
	for _, action := range []string{
		"os.kill(pid, signal.SIGCONT)",
		"fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, pid)",
		"resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))",
		"os.setpriority(os.PRIO_PROCESS, pid, 19)",
		"if os.fork() == 0: os._exit(0)",
		"os.execv('/bin/true', ['true'])",
	} {
		isStopped(t, s, start+action, "PermissionError")
	}
	const seize = "assert ctypes.CDLL(None).ptrace(0x4206, pid, None, None) == 0"
	if got := run(t, s, start+seize); !strings.HasPrefix(got.Error, "AssertionError") {
		t.Errorf("tracing gave %+v", got)
	}
	if os.Getuid() == 0 { // most systems let only root trace what is not its child
		worksOutside(t, s, start+seize)
	}
}

func TestResourcesAreBounded(t *testing.T) {
	s := opened(t, &Sandbox{limits: smallLimits})
	for code, want := range map[string]string{
		"bytes(300 << 20)[0]": "MemoryError",
		"import threading\nfor _ in range(9): threading.Thread().start()":         "can't start new thread",
		"with open('large', 'wb') as f: f.write(bytes(65 << 10))":                 "File too large",
		"for i in range(17): open(str(i), 'w')":                                   "quota",
		"import os\nfor i in range(17): os.mkdir(str(i))":                         "quota",
		"import tempfile\n[tempfile.TemporaryFile() for _ in range(17)]":          "quota",
		"import os\n[os.pipe() for _ in range(40)]":                               "Too many open files",
		"import os\nos.memfd_create('unbounded')":                                 "PermissionError",
		"from resource import *\nsetrlimit(RLIMIT_FSIZE, (1 << 20, 1 << 20))":     "not allowed",
		"import os\nfor _ in range(9): print('x' * (1 << 20))\nos.write(1, b'x')": "printed too much",
	} {
		isStopped(t, s, code, want)
	}
	got := run(t, s, "print('x' * 5000)")
	if want := strings.Repeat("x", 4000) + "\n[the rest of the output is left out]\n"; got != (Result{Output: want}) {
		t.Errorf("got %d bytes and the error %q", len(got.Output), got.Error)
	}
}

func TestTimeIsBounded(t *testing.T) {
	briefCPU, briefWall := smallLimits, smallLimits
	briefCPU.CPUSeconds, briefWall.WallSeconds = 1, 2
	s := opened(t, &Sandbox{limits: briefCPU})
	if got := run(t, s, "while True: pass"); got.Error != "the program ran out of time" {
		t.Errorf("a loop gave %+v", got)
	}
	// To wait, as on a busy machine, uses none of that limit.
	if got := run(t, s, "import time\ntime.sleep(1.1)"); got.Error != "" {
		t.Errorf("a wait gave %+v", got)
	}
	s.engine.close()
	s.engine = must(openKernel(t.Context(), &Sandbox{limits: briefWall})) // with no trial, which might be too slow
	if got := run(t, s, "import time\ntime.sleep(600)"); got.Error != "the program ran out of time" {
		t.Errorf("a long wait gave %+v", got)
	}
}

func TestTheScratchFolderIsEmptiedAndRemoved(t *testing.T) {
	s := opened(t, new(Sandbox))
	kept := newFile(t.TempDir(), "kept")
	got := run(t, s, fmt.Sprintf("import os\nos.symlink(%q, 'link')\nos.mkdir('shut', 0o300)\n"+
		"open('shut/a', 'w')\nprint(os.getcwd())", filepath.Dir(kept)))
	scratch := strings.TrimSpace(got.Output)
	if entries, err := os.ReadDir(scratch); got.Error != "" || err != nil || len(entries) > 0 {
		t.Errorf("after %+v, the folder holds %v (%v)", got, entries, err)
	}
	_ = s.Close()
	if _, err := os.Stat(scratch); err == nil {
		t.Error("the folder is still there")
	}
	must(os.Stat(kept))
}

// waiting tells its process, its warden and its folder by a file's name, and then sleeps.
const waiting = "import os, time\nopen(f'{os.getpid()} {os.getppid()}', 'w')\ntime.sleep(600)"

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("it never happened that " + what)
		}
	}
}

func findWaiting(t *testing.T, temp string) (program, warden int) {
	eventually(t, "the program started", func() bool {
		for _, file := range must(filepath.Glob(temp + "/*/* *")) {
			_, _ = fmt.Sscan(filepath.Base(file), &program, &warden)
		}
		return warden != 0
	})
	return program, warden
}

func hasEnded(pid int) bool {
	status, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	return err != nil || strings.Contains(string(status), "zombie")
}

func TestNothingOutlivesAKilledOwner(t *testing.T) {
	s := opened(t, new(Sandbox))
	if os.Getenv("ACT_AS_OWNER") != "" {
		run(t, s, waiting)
	}
	temp := t.TempDir()
	owner := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env = append(os.Environ(), "ACT_AS_OWNER=1", "TMPDIR="+temp)
	if err := owner.Start(); err != nil {
		t.Fatal(err)
	}
	program, warden := findWaiting(t, temp)
	_, _ = owner.Process.Kill(), owner.Wait()
	eventually(t, "all was cleared up", func() bool {
		return hasEnded(program) && hasEnded(warden) && len(must(os.ReadDir(temp))) == 0
	})
}

func TestAFailureOfTheSandboxIsAnErrorAndNoVerdict(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	s := opened(t, new(Sandbox))
	for _, cause := range []string{"the warden is killed", "the caller gives up"} {
		ctx, cancel := context.WithCancel(t.Context())
		failure := make(chan error)
		go func() {
			_, err := s.Passes(ctx, Tests{Code: "assert f() == 1"}, []string{waiting})
			failure <- err
		}()
		program, warden := findWaiting(t, temp)
		if cause == "the warden is killed" {
			_ = syscall.Kill(warden, syscall.SIGKILL)
		} else {
			cancel()
		}
		if <-failure == nil {
			t.Errorf("there is no error when %s", cause)
		}
		cancel()
		eventually(t, "the program ended", func() bool { return hasEnded(program) })
		if got := run(t, s, "1"); got.Output != "1\n" {
			t.Errorf("the next program gave %+v", got)
		}
	}
}

// Root and other users meet different checks in the kernel, so root runs the tests of the limits again as nobody.
func TestTheLimitsHoldForAnOrdinaryUser(t *testing.T) {
	const systemPython = "/usr/bin/python3"
	if _, err := os.Stat(systemPython); os.Getuid() != 0 || err != nil || testing.Short() {
		t.Skip("needs root, and a Python that any user can read")
	}
	folder := t.TempDir()
	binary := filepath.Join(folder, "tests")
	err := cmp.Or(os.Chmod(filepath.Dir(folder), 0o755), os.WriteFile(binary, must(os.ReadFile(os.Args[0])), 0o755))
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(binary, "-test.run=Programs|Outside|Socket|Reach|Resources|Scratch|Outlives")
	cmd.Dir = folder
	cmd.Env = []string{"PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if log, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, log)
	}
}

// A name that an architecture spells otherwise would be denied there without a word.
func TestThePolicyNamesCallsThatExist(t *testing.T) {
	lacking := map[*arch.Info]string{
		arch.X86_64: "fstatat",
		arch.AARCH64: "dup2 pipe stat lstat newfstatat access readlink rename unlink rmdir alarm pause time " +
			"poll select epoll_wait open mkdir symlink chmod",
	}
	for machine, want := range lacking {
		var got []string
		for _, entry := range policy {
			for name := range strings.FieldsSeq(entry.calls) {
				if _, exists := machine.SyscallNames[name]; !exists {
					got = append(got, name)
				}
			}
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s lacks %v", machine.Name, got)
		}
	}
}

func BenchmarkShortPrograms(b *testing.B) {
	s := opened(b, new(Sandbox))
	tests := Tests{Code: "assert add(1, 2) == 3\nassert add(2, 2) == 4\nassert add(0, 0) == 0"}
	for name, works := range map[string]func() bool{
		"tool": func() bool { return must(s.Run(b.Context(), "sum(range(10))")).Output == "45\n" },
		"tests": func() bool {
			return must(s.Passes(b.Context(), tests, []string{"def add(a, b): return a + b"}))
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if !works() {
						b.Error("the result is wrong")
					}
				}
			})
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "programs/s")
		})
	}
}
