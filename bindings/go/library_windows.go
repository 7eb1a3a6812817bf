package cudrv

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

const libraryName = "cudrv.dll"

var libraryNames = []string{libraryName}

// Windows' own search would include the working directory.
func systemCandidates() []string {
	var found []string
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		path := filepath.Join(folder, libraryName)
		if _, err := os.Stat(path); err == nil && filepath.IsAbs(path) {
			found = append(found, path)
		}
	}
	return found
}

func openLibrary(path string) (lookUp func(symbol string) (uintptr, error), err error) {
	const dependencies = windows.LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | windows.LOAD_LIBRARY_SEARCH_DEFAULT_DIRS
	library, err := windows.LoadLibraryEx(path, 0, dependencies)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return func(symbol string) (uintptr, error) { return windows.GetProcAddress(library, symbol) }, nil
}

// Windows refuses a file that is cut off by itself.
func checkWhole(path string) error {
	_, err := os.Stat(path)
	return err
}

func bindBytes(library []byte) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	digest := sha256.Sum256(library)
	path := filepath.Join(cache, "cudrv", fmt.Sprintf("%x", digest[:16]), libraryName)
	if !holds(path, library) {
		// Another process may get there first, and then its loaded copy cannot be replaced.
		if err := writeAtomically(path, library); err != nil && !holds(path, library) {
			return err
		}
	}
	return bindFile(path)
}

func holds(path string, want []byte) bool {
	got, err := os.ReadFile(path)
	return err == nil && bytes.Equal(got, want)
}

func writeAtomically(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
