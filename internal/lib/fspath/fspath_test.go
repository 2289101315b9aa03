package fspath

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestInside(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("making links needs a privilege")
	}
	root := t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, dir := range []string{"work/a/b", "work-2", "out/deep"} {
		must(os.MkdirAll(filepath.Join(root, dir), 0o700))
	}
	must(os.WriteFile(root+"/work/file", nil, 0o600))
	for link, target := range map[string]string{
		"work/exit": "../out/deep", "work/down": "a/b", "work/loop": "loop", "alias": root + "/work",
		"work/dangles-out": "../out/new", "work/dangles-in": "a/new", "work/caf\u00e9": "../out",
	} {
		must(os.Symlink(target, filepath.Join(root, link)))
	}
	for path, want := range map[string]bool{
		"/work": true, "/work/": true, "/work/file": true, "/work/new": true, "/work/new/newer/x": true, "/work/./a//../x": true,
		"/alias/x": true, "/work/down/x": true, "/work/dangles-in": true, "/out/../work/x": true, "/work/\u00fcber": true,

		"": false, "/work-2/x": false, "/work/..": false, "/work/../out/x": false, "/work/exit/x": false, "/work/dangles-out": false,
		"/work/loop": false, "/work/file/x": false, "/work/new/../exit/x": false, "/work/x\x00": false, "/work/cafe\u0301/x": false,
		"/work/exit/../x":    false, // the OS reaches out/x
		"/work/down/../../x": false, // the OS reaches work/x, and a server that tidies it x
	} {
		for _, folder := range []string{"/work", "/alias/"} {
			if got := Inside(root+path, root+folder); got != want {
				t.Errorf("Inside(%q, %q) = %v", path, folder, got)
			}
		}
	}

	t.Chdir(root + "/work")
	t.Setenv("HOME", root+"/work")
	for _, path := range []string{"x", "./x", "~/x", "", "/proc/self/cwd/x"} {
		if Inside(path, root) || Inside(root+"/work/x/y", path) {
			t.Errorf("%q was resolved", path)
		}
	}
	if !Inside(root, "/") || !Inside(root+"/later/x", root+"/later") {
		t.Error("the root, or a folder that does not exist yet, holds nothing")
	}
}
