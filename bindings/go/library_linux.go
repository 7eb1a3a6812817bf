package cudrv

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

var libraryNames = []string{fmt.Sprintf("libcudrv.so.%d", versionMajor), "libcudrv.so"}

// The dynamic linker searches for a bare name.
func systemCandidates() []string { return libraryNames }

func openLibrary(name string) (lookUp func(symbol string) (uintptr, error), err error) {
	// Dlopen asks for its error in a second call, and the C library keeps that by thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	library, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, err
	}
	return func(symbol string) (uintptr, error) { return purego.Dlsym(library, symbol) }, nil
}

// checkWhole refuses a file that is cut off, on which dlopen would die of SIGBUS.
func checkWhole(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := elf.NewFile(file); err != nil {
		return fmt.Errorf("%s is cut off, or not a library for Linux: %w", path, err)
	}
	return nil
}

// memoryFiles stay open for good: the dynamic linker knows a library by its path, and would
// mistake the next library that got the same descriptor for it.
var memoryFiles []*os.File

func bindBytes(library []byte) error {
	fd, err := unix.MemfdCreate("libcudrv", unix.MFD_CLOEXEC|unix.MFD_EXEC)
	if errors.Is(err, unix.EINVAL) { // before Linux 6.3, all are executable and the flag is unknown
		fd, err = unix.MemfdCreate("libcudrv", unix.MFD_CLOEXEC)
	}
	if err != nil {
		return os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), fmt.Sprintf("/proc/self/fd/%d", fd))
	memoryFiles = append(memoryFiles, file)
	if _, err = file.Write(library); err == nil {
		err = bindFile(file.Name())
	}
	if err != nil {
		return fmt.Errorf("the %d bytes given: %w", len(library), err)
	}
	return nil
}
