package sandbox

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"strings"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// A rule decides on a system call. Each path through it ends in one of the verdicts below.
type rule []bpf.Instruction

var (
	allow     = rule{bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}}
	askWarden = rule{bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF}}
	deny      = failWith(unix.EPERM)
	// ignore does nothing, and reports success.
	ignore = failWith(0)
)

func failWith(errno unix.Errno) rule {
	return rule{bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
}

// policy lists all that a program may ask of the kernel. Any other call is denied, so there are no sockets,
// no other programs, no tracing and no shared memory. Landlock decides which files these calls may reach.
var policy = []struct {
	calls string
	rule  rule
	// kind tells the warden what it is asked for.
	kind string
}{
	{rule: allow, calls: `read write readv writev pread64 pwrite64 lseek close close_range dup dup2 dup3 pipe pipe2
		fstat stat lstat fstatat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
		getdents64 getcwd chdir fchdir umask ftruncate fsync fdatasync sendfile copy_file_range
		rename renameat renameat2 unlink unlinkat rmdir`},
	{rule: allow, calls: `brk mmap munmap mremap mprotect madvise msync futex set_robust_list set_tid_address rseq
		sched_yield sched_getaffinity exit exit_group restart_syscall
		rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack
		alarm setitimer getitimer pause nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times
		poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2
		getpid gettid getppid getuid geteuid getgid getegid getrlimit getrusage getrandom uname sysinfo`},
	// A new process sends the warden the filter's listener. It then closes that socket, and can get no other.
	{rule: allow, calls: "sendmsg"},

	{calls: "open", rule: opening(1), kind: "file"},
	{calls: "openat", rule: opening(2), kind: "file"},
	{calls: "mkdir mkdirat symlink symlinkat", rule: askWarden, kind: "file"},
	{calls: "clone", rule: ifAnyBit(0, unix.CLONE_THREAD, askWarden, deny), kind: "thread"},
	{calls: "kill tgkill", rule: askWarden, kind: "signal"},

	{calls: "prlimit64", rule: ifOneOf(0, []uint32{0}, allow, deny)}, // 0 is the process itself
	// Other commands can have a signal sent to any process, or change a file's attributes.
	{calls: "fcntl", rule: ifOneOf(1, []uint32{
		unix.F_DUPFD, unix.F_DUPFD_CLOEXEC, unix.F_GETFD, unix.F_SETFD, unix.F_GETFL, unix.F_SETFL,
		unix.F_GETLK, unix.F_SETLK, unix.F_SETLKW,
	}, allow, deny)},
	{calls: "ioctl", rule: ifOneOf(1, []uint32{fionbio, fionclex, fioclex}, allow, failWith(unix.ENOTTY))},

	// Landlock does not guard a file's metadata. Copying a file sets some, and must not fail for that.
	{calls: "chmod fchmod fchmodat fchmodat2 utimensat", rule: ignore},
	{calls: "listxattr llistxattr flistxattr", rule: failWith(unix.ENOTSUP)},
	// A filter cannot read these calls' flags. The C library falls back on the older ones.
	{calls: "clone3 openat2", rule: failWith(unix.ENOSYS)},
}

// These requests of ioctl set a descriptor's own flags.
const (
	fionbio  = 0x5421
	fionclex = 0x5450
	fioclex  = 0x5451
)

// opening has the warden count the calls that may make a file. It lets a file be truncated only by a call that
// opens it for writing, which Landlock checks.
func opening(flags int) rule {
	const mayCreate = unix.O_CREAT | unix.O_TMPFILE&^unix.O_DIRECTORY
	counted := ifAnyBit(flags, mayCreate, askWarden, allow)
	ifWriting := ifAnyBit(flags, unix.O_WRONLY,
		ifAnyBit(flags, unix.O_RDWR, deny, counted), // both bits together mean neither reading nor writing
		ifAnyBit(flags, unix.O_RDWR, counted, deny))
	return ifAnyBit(flags, unix.O_TRUNC, ifWriting, counted)
}

// These load the fields of struct seccomp_data. The kernel reads only the low half of the arguments that are tested.
var (
	loadNumber       = bpf.LoadAbsolute{Off: 0, Size: 4}
	loadArchitecture = bpf.LoadAbsolute{Off: 4, Size: 4}
)

func loadArgument(i int) bpf.Instruction { return bpf.LoadAbsolute{Off: uint32(16 + 8*i), Size: 4} }

// when adds a branch that is taken if the loaded value passes the test. What is added later is for all others.
func (r rule) when(test bpf.JumpTest, value uint32, then rule) rule {
	r = append(r, bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(then))})
	return append(r, then...)
}

func ifAnyBit(argument int, bits uint32, then, otherwise rule) rule {
	return append(rule{loadArgument(argument)}.when(bpf.JumpBitsSet, bits, then), otherwise...)
}

func ifOneOf(argument int, values []uint32, then, otherwise rule) rule {
	r := rule{loadArgument(argument)}
	for _, value := range values {
		r = r.when(bpf.JumpEqual, value, then)
	}
	return append(r, otherwise...)
}

// A filter is the policy in the form that the warden takes.
type filter struct {
	program []byte
	// kinds has those of the policy by the calls' numbers, and numbers has the calls that confine a process.
	kinds   map[int]string
	numbers map[string]int
}

func newFilter() (filter, error) {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return filter{}, fmt.Errorf("rltool has no seccomp filter for %s", runtime.GOARCH)
	}
	machine, err := arch.GetInfo(runtime.GOARCH)
	if err != nil {
		return filter{}, err
	}
	f := filter{kinds: map[int]string{}, numbers: map[string]int{
		"capset":                 unix.SYS_CAPSET,
		"close_range":            unix.SYS_CLOSE_RANGE,
		"prctl":                  unix.SYS_PRCTL,
		"seccomp":                unix.SYS_SECCOMP,
		"landlock_restrict_self": unix.SYS_LANDLOCK_RESTRICT_SELF,
	}}
	// Under another architecture's convention, the same numbers are other calls.
	program := rule{loadArchitecture}.when(bpf.JumpNotEqual, uint32(machine.ID), deny)
	program = append(program, loadNumber)
	for _, entry := range policy {
		for name := range strings.FieldsSeq(entry.calls) {
			number, exists := machine.SyscallNames[name]
			if !exists { // arm64 lacks the oldest calls
				continue
			}
			program = program.when(bpf.JumpEqual, uint32(number), entry.rule)
			if entry.kind != "" {
				f.kinds[number] = entry.kind
			}
		}
	}
	instructions, err := bpf.Assemble(append(program, deny...))
	if err != nil {
		return filter{}, err
	}
	f.program, err = binary.Append(nil, binary.NativeEndian, instructions)
	return f, err
}
