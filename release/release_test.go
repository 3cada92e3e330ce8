package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEachMachineIsSentToATargetThatRunsOnIt(t *testing.T) {
	dir := t.TempDir()
	for name, script := range map[string]string{
		"uname":   `case $1 in -s) echo ${MACHINE%% *} ;; *) set -- $MACHINE; echo $2 ;; esac`,
		"getconf": `echo ${MACHINE##* }`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for machine, want := range map[string]string{
		"Linux armv6l 32":  "GOARM=6",
		"Linux armv7l 32":  "GOARM=7",
		"Linux aarch64 32": "GOARM=7",
		"Linux aarch64 64": "GOARCH=arm64",
		"Linux x86_64 64":  "GOARCH=amd64",
		"Linux riscv64 64": "GOARCH=riscv64",
		"Darwin arm64 64":  "GOOS=darwin",
		"Darwin x86_64 64": "GOARCH=amd64",
		"Linux i686 32":    "",
	} {
		cmd := exec.Command("/bin/sh", "which-archive")
		cmd.Env = []string{"PATH=" + dir, "MACHINE=" + machine}
		out, err := cmd.Output()
		if (err != nil) != (want == "") {
			t.Fatalf("%s: got %q, %v", machine, out, err)
		}
		chosen, err := chooseTargets(strings.Replace(strings.TrimSpace(string(out)), "_", "/", 1))
		if want != "" && (err != nil || !slices.Contains(chosen[0].env(), want)) {
			t.Errorf("%s: got %v, %v; want %s", machine, chosen, err, want)
		}
	}
}

func TestThePackageForEveryPiHoldsTheOldestBinary(t *testing.T) {
	armhf := slices.DeleteFunc(targets(), func(t target) bool { return t.debian != "armhf" })
	if len(armhf) != 1 || !slices.Contains(armhf[0].env(), "GOARM=6") {
		t.Errorf("got %v", armhf)
	}
}

func TestBadRequestsBuildNothing(t *testing.T) {
	for _, c := range []struct{ version, targets, want string }{
		{"1.2", "", "not a version"},
		{"1.2.3 -X a=b", "", "not a version"},
		{"v1.2.3", "linux/mips", "choose from linux/amd64"},
		{"1.2.3", "", "top of the checkout"},
	} {
		r := release{version: c.version, out: t.TempDir()}
		if err := r.make(c.targets); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
