package cudrv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/ebitengine/purego"
)

const howToGetIt = "Build it with `make` in cudrv's repository, or unpack a release archive. Then " +
	"put it beside the program, install it, name the file in CUDRV_LIBRARY, or embed it for " +
	"cudrv.LoadBytes."

var (
	loading sync.Mutex
	loaded  atomic.Bool // once set, the functions' addresses never change
	version int         // of the loaded library
)

// Load finds and loads the C library, unless it is loaded. Every call that needs the library does
// this by itself, so Load is only for a program that wants to know at once.
//
// If CUDRV_LIBRARY is set in the environment, it names the one file to use; set-user-ID programs
// ignore it. Otherwise Load looks for libcudrv.so.0, libcudrv.so or cudrv.dll beside the program,
// and then on the system's path. It never looks in the working directory.
//
// Its error has [ErrNoLibrary] in it, lists what was tried, and says how to get the library.
// A failure is not remembered.
func Load() error {
	if loaded.Load() {
		return nil
	}
	if err := loadOnce(search); err != errLoaded {
		return err
	}
	return nil
}

// LoadFile loads the C library from a file. It must come before any other call, and is
// [ErrInvalidState] once a library is loaded.
func LoadFile(path string) error {
	return loadOnce(func() error { return bindFile(path) })
}

// LoadBytes loads the C library from its bytes, as go:embed gives them, so that a program is one
// file. It must come before any other call, and is [ErrInvalidState] once a library is loaded.
//
// On Linux it writes to no file system, but needs /proc. Windows loads only files, so there it
// keeps one copy of each distinct library under [os.UserCacheDir].
func LoadBytes(library []byte) error {
	return loadOnce(func() error { return bindBytes(library) })
}

// Version returns the loaded library's version, as 10000*major + 100*minor + patch.
func Version() (int, error) {
	if err := Load(); err != nil {
		return 0, err
	}
	return version, nil
}

var errLoaded = errorf(ErrInvalidState, "a C library is loaded already, and cannot be replaced")

func loadOnce(load func() error) error {
	loading.Lock()
	defer loading.Unlock()
	if loaded.Load() {
		return errLoaded
	}
	if err := load(); err != nil {
		return fmt.Errorf("%w:\n%w\n%s", ErrNoLibrary, err, howToGetIt)
	}
	loaded.Store(true)
	return nil
}

func search() error {
	privileged := os.Geteuid() != os.Getuid() || os.Getegid() != os.Getgid()
	if path := os.Getenv("CUDRV_LIBRARY"); path != "" && !privileged {
		if err := bindFile(path); err != nil {
			return fmt.Errorf("CUDRV_LIBRARY: %w", err)
		}
		return nil
	}
	var failures []error
	if program, err := os.Executable(); err == nil {
		for _, name := range libraryNames {
			err := bindFile(filepath.Join(filepath.Dir(program), name))
			if err == nil {
				return nil
			}
			failures = append(failures, err)
		}
	}
	for _, name := range systemCandidates() {
		err := bind(name)
		if err == nil {
			return nil
		}
		failures = append(failures, fmt.Errorf("on the system's path: %w", err))
	}
	return errors.Join(failures...)
}

func bindFile(path string) error {
	path, err := filepath.Abs(path) // the system would search for a bare name
	if err != nil {
		return err
	}
	if err := checkWhole(path); err != nil {
		return err
	}
	return bind(path)
}

// bind opens a library, and takes its functions if it is a cudrv that this package can use.
func bind(name string) error {
	lookUp, err := openLibrary(name)
	if err != nil {
		return err
	}
	address, err := lookUp(fnVersion.name)
	if err != nil {
		return fmt.Errorf("%s is not cudrv: it lacks %s", name, fnVersion.name)
	}
	word, _, _ := purego.SyscallN(address)
	version = int(uint32(word))
	if major, minor := version/10000, version/100%100; major != versionMajor || minor < versionMinor {
		return fmt.Errorf("%s is cudrv %d.%d, but this package needs %d.%d or a later %[4]d.x",
			name, major, minor, versionMajor, versionMinor)
	}
	for _, fn := range functions {
		if fn.address, err = lookUp(fn.name); err != nil {
			return fmt.Errorf("%s is older than this package: it lacks %s", name, fn.name)
		}
	}
	return nil
}
