//go:build linux

// These tests use the package as its users do: from projects of their own, without cgo.
package projects

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cudrv.example/cudrv.git/bindings/go/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.Use("/absent/libcuda.so.1")
	m.Run()
}

// A project is a folder, and the environment of the commands that run there.
type project struct {
	t           *testing.T
	folder      string
	environment []string
}

// newProject reaches no network: its dependencies come from those that this module downloaded.
func newProject(t *testing.T) *project {
	p := &project{t: t, folder: t.TempDir()}
	downloads := filepath.Join(strings.TrimSpace(p.run("go", "env", "GOMODCACHE")), "cache/download")
	flags := os.Getenv("GOFLAGS") + " -buildvcs=false -modcacherw"
	p.environment = []string{"CGO_ENABLED=0", "GOFLAGS=" + flags, "GOWORK=off",
		"GOPROXY=file://" + downloads, "GOSUMDB=off", "CUDRV=" + testenv.Source(".")}
	return p
}

func (p *project) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir = p.folder
	command.Env = append(command.Environ(), p.environment...)
	return command
}

func (p *project) run(program string, args ...string) string {
	p.t.Helper()
	output, err := p.command(program, args...).CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return string(output)
}

func (p *project) shell(script string) string {
	p.t.Helper()
	return p.run("sh", "-ec", script)
}

func (p *project) write(name, contents string) {
	testenv.Check(p.t, os.WriteFile(filepath.Join(p.folder, name), []byte(contents), 0o600))
}

// dependOnThisTree is the first of the two ways in docs/go.md.
func (p *project) dependOnThisTree() {
	p.shell("go mod init mine\n" + blocks("go.md", "sh")[0])
}

func source(path string) string { return string(testenv.Must(os.ReadFile(testenv.Source(path)))) }

// blocks returns the code in one language from a page of the docs.
func blocks(page, language string) (found []string) {
	for _, rest := range strings.Split(source("docs/"+page), "\n```"+language+"\n")[1:] {
		code, _, _ := strings.Cut(rest, "```")
		found = append(found, code)
	}
	return found
}
