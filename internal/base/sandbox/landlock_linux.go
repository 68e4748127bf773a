package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

var errNoLandlock = errors.New("this kernel has no Landlock, or has it turned off")

// landlockABI returns the version of Landlock, or 0 if there is none.
func landlockABI() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

const (
	readFile  = unix.LANDLOCK_ACCESS_FS_READ_FILE
	readDir   = unix.LANDLOCK_ACCESS_FS_READ_DIR
	writeFile = unix.LANDLOCK_ACCESS_FS_WRITE_FILE

	// firstRights are all those of Landlock's first version, which are enough: the filter refuses the ways of
	// truncating a file that this leaves open. The second version adds the right to move files between folders.
	firstRights = unix.LANDLOCK_ACCESS_FS_MAKE_SYM<<1 - 1
	moveFile    = unix.LANDLOCK_ACCESS_FS_REFER

	scratchRights = readFile | readDir | writeFile | moveFile |
		unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR
)

// systemFiles are what the standard library reads outside Python's folders. The last is a folder.
var systemFiles = []string{"/dev/urandom", "/etc/ld.so.cache", "/etc/mime.types", "/usr/share/zoneinfo"}

// newRuleset returns the rules for a warden's children, as a file that each of them applies to itself.
func newRuleset(abi int, python installation, scratch string) (*os.File, error) {
	attributes := unix.LandlockRulesetAttr{Handled_access_fs: firstRights}
	if abi >= 2 {
		attributes.Handled_access_fs |= moveFile
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET,
		uintptr(unsafe.Pointer(&attributes)), unsafe.Sizeof(attributes), 0)
	if errno != 0 {
		return nil, fmt.Errorf("making Landlock's rules: %w", errno)
	}
	ruleset := os.NewFile(fd, "ruleset")
	for rights, paths := range map[uint64][]string{
		scratchRights:        {scratch},
		readDir:              python.folders,
		readFile:             slices.Concat(python.files, systemFiles),
		readFile | writeFile: {os.DevNull},
	} {
		for _, path := range paths {
			if err := grant(fd, path, rights&attributes.Handled_access_fs); err != nil {
				_ = ruleset.Close()
				return nil, fmt.Errorf("making Landlock's rule for %s: %w", path, err)
			}
		}
	}
	return ruleset, nil
}

// grant passes over a path that is not there.
func grant(ruleset uintptr, path string, rights uint64) error {
	flags := unix.O_PATH | unix.O_CLOEXEC
	if rights&readDir != 0 {
		flags |= unix.O_DIRECTORY
	}
	fd, err := unix.Open(path, flags, 0)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EACCES) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE,
		ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
