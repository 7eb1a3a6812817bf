//go:build linux

package projects

import (
	"bufio"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"cudrv.example/cudrv.git/bindings/go/internal/testenv"
)

// A module cannot embed a file from outside itself.
func TestExamplesHaveCopiesOfTheKernels(t *testing.T) {
	for _, name := range []string{"search", "vecadd"} {
		if source("kernels/"+name+".ptx") != source("bindings/go/examples/"+name+"/"+name+".ptx") {
			t.Errorf("the copy of %s.ptx is stale; run make kernels", name)
		}
	}
}

func TestDependingOnAGitURL(t *testing.T) {
	testenv.Need(t, "git")
	repository := newProject(t) // of the files as they are now, committed or not
	repository.shell(`mkdir bindings && cp -R "$CUDRV/bindings/go" bindings
		git init -q && git checkout -q -b main && git add .
		git -c user.name=test -c user.email=test@example.invalid commit -q --no-gpg-sign -m test`)

	p := newProject(t)
	p.environment = append(p.environment,
		"URL=file://"+repository.folder, "GOMODCACHE="+t.TempDir(), "GIT_CONFIG_GLOBAL="+p.folder+"/gitconfig")
	p.write("gitconfig", "[test]\nprivate = true\n")
	p.run("git", "config", "--global", "test.private") // an old git would write to the user's own file
	p.shell(`cp "$CUDRV"/bindings/go/examples/vecadd/* . && go mod init mine
		` + blocks("go.md", "sh")[1] + `go build -o . . cudrv.example/cudrv.git/bindings/go/examples/deviceinfo`)

	const sums = "[1, 2, 3, 4] + [10, 20, 30, 40] = [11, 22, 33, 44]\n1000000 of 1000000 elements are correct"
	testenv.WantText(t, p.run("./mine"), "Device: CPU\nFallback reason: ", sums)
	testenv.WantText(t, p.run("./deviceinfo"), "No GPU: ", "  /absent/libcuda.so.1: ", "\nCPU: ")
	p.environment = append(p.environment, "CUDRV_DRIVER_PATH="+testenv.StandIn())
	testenv.WantText(t, p.run("./mine"), "Device: GPU 0\n"+sums)
	testenv.WantText(t, p.run("./deviceinfo"), "Driver for CUDA 13", "\nGPU 0: ", "\nCPU: ")
}

func TestACopyOfTheServiceIsOneFile(t *testing.T) {
	p := newProject(t)
	p.shell(`cp "$CUDRV"/bindings/go/examples/search/* . && rm ./*_test.go && cp "$CUDRV_LIBRARY" .`)
	p.dependOnThisTree()
	p.shell("go build -tags embed && rm libcudrv.so")
	p.write("set.jsonl", "[1, 0]\n[0, 1]\n")
	p.environment = append(p.environment, "CUDRV_LIBRARY=")

	for args, phrase := range map[string]string{
		"":                              "-vectors is required",
		"-vectors absent.npy":           "absent.npy: no such file",
		"-vectors set.jsonl -batch 0":   "from 1 to 1024",
		"-vectors set.jsonl -device 0":  "driver",
		"-vectors set.jsonl -device -1": "auto, cpu or",
	} {
		output, err := p.command("./mine", strings.Fields("-addr 127.0.0.1:0 "+args)...).CombinedOutput()
		testenv.WantEqual(t, err != nil, true)
		testenv.WantText(t, string(output), phrase)
	}

	service := p.command("./mine", "-vectors", "set.jsonl", "-addr", "127.0.0.1:0")
	log := bufio.NewScanner(testenv.Must(service.StderrPipe()))
	testenv.Check(t, service.Start())
	defer service.Process.Kill()
	var url string
	for url == "" && log.Scan() {
		url = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(log.Text())
	}
	response, err := http.Post(url+"/search", "", strings.NewReader(`{"vector": [0, 2], "k": 1}`))
	testenv.Check(t, err)
	defer response.Body.Close()
	testenv.WantEqual(t, string(testenv.Must(io.ReadAll(response.Body))), `{"matches":[{"index":1,"score":1}]}`+"\n")

	testenv.Check(t, service.Process.Signal(syscall.SIGTERM))
	testenv.Check(t, service.Wait())
}
