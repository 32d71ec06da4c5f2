package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
)

const asDemo = "GUARDRAILS_RUN_DEMO"

// The test binary doubles as the demo, which saves linking it again.
func TestMain(m *testing.M) {
	if os.Getenv(asDemo) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// commandLine is empty for a process that has ended.
func commandLine(pid string) string {
	command, _ := os.ReadFile("/proc/" + pid + "/cmdline")
	return strings.ReplaceAll(string(command), "\x00", " ")
}

// noteChildren adds the command lines of a process's children, by their IDs.
func noteChildren(parent int, children map[string]string) {
	paths, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range paths {
		status, _ := os.ReadFile(path)
		pid := filepath.Base(filepath.Dir(path))
		if strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			if command := commandLine(pid); command != "" {
				children[pid] = command
			}
		}
	}
}

var etcdData = regexp.MustCompile(`--data-dir[= ](\S+)`)

func requireNothingLeft(t *testing.T, children map[string]string) {
	t.Helper()
	var dataDir string
	for pid, command := range children {
		if commandLine(pid) == command {
			t.Errorf("still running: %s", command)
		}
		if match := etcdData.FindStringSubmatch(command); match != nil {
			dataDir = match[1]
		}
	}
	if dataDir == "" {
		t.Fatalf("etcd was not among the demo's processes: %q", children)
	}
	if _, err := os.Stat(dataDir); err == nil {
		t.Errorf("%s was not removed", dataDir)
	}
}

// runDemo presses Ctrl-C at the first line that has interruptAt, unless that is empty. It fails the test if anything is left behind.
func runDemo(t *testing.T, examples, interruptAt string) (output string, exitCode int) {
	demo := exec.CommandContext(t.Context(), os.Args[0], "-examples", examples)
	demo.Env = append(os.Environ(), asDemo+"=1")
	demo.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := demo.StdoutPipe()
	must.Succeed(t, err)
	demo.Stderr = demo.Stdout
	must.Succeed(t, demo.Start())
	children := map[string]string{}
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		output += lines.Text() + "\n"
		noteChildren(demo.Process.Pid, children)
		if interruptAt != "" && strings.Contains(lines.Text(), interruptAt) {
			must.Succeed(t, syscall.Kill(-demo.Process.Pid, syscall.SIGINT))
			interruptAt = ""
		}
	}
	_ = demo.Wait() // the exit code tells
	t.Log("\n" + output)
	requireNothingLeft(t, children)
	return output, demo.ProcessState.ExitCode()
}

func expect(t *testing.T, output string, exitCode, wantCode int, want ...string) {
	t.Helper()
	if exitCode != wantCode {
		t.Errorf("exit code %d, want %d", exitCode, wantCode)
	}
	for _, text := range want {
		if !strings.Contains(output, text) {
			t.Errorf("the output lacks %q", text)
		}
	}
}

func TestTheDemoPrintsTheAPIServersAnswers(t *testing.T) {
	output, code := runDemo(t, "../../examples", "")
	expect(t, output, code, 0,
		"vm.yaml)\n  admitted\n",
		`denied the request: [pvc-single-writer] spec.template.spec.volumes[1]: PVC "web-1-disk-1-r9t5w" is already attached for writing to VM "web-1"`,
		"requested 4015m (with sidecars), used 2015m, limit 5",
		`would change from "10.52.0.0/16" to "172.16.0.0/16"`,
		"All 9 verdicts were as expected.")
}

func TestASurpriseFailsTheDemo(t *testing.T) {
	examples := t.TempDir()
	must.Succeed(t, os.CopyFS(examples, os.DirFS("../../examples")))
	harmless, err := os.ReadFile(filepath.Join(examples, "image.yaml"))
	must.Succeed(t, err)
	must.Succeed(t, os.WriteFile(filepath.Join(examples, "image-wrong-backend.yaml"), harmless, 0o600))
	output, code := runDemo(t, examples, "")
	expect(t, output, code, 1, "SURPRISE: expected denied by image-backend", "1 of 9 verdicts were a surprise")
}

func TestCtrlCLeavesNothingBehind(t *testing.T) {
	output, code := runDemo(t, "../../examples", "replica")
	expect(t, output, code, 1, "demo: interrupted")
}
