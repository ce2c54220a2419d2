//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"
)

func TestReleaseArchive(t *testing.T) {
	dist, unpacked := filepath.Join(t.TempDir(), "dist"), t.TempDir()
	execute(t, "..", "goreleaser", "release", "--snapshot", "--parallelism", "1", "--config", linuxOnlyConfig(t, dist))

	var release struct{ Version string }
	metadata, err := os.ReadFile(filepath.Join(dist, "metadata.json"))
	check(t, err)
	check(t, json.Unmarshal(metadata, &release))
	archive := fmt.Sprintf("singerlake_%s_linux_%s.tar.gz", release.Version, runtime.GOARCH)
	execute(t, unpacked, "tar", "-xzf", filepath.Join(dist, archive))

	for _, program := range []string{"target-iceberg", "tap-iceberg", "singerlake"} {
		contains(t, program+" --version", execute(t, unpacked, "./"+program, "--version"), release.Version)
	}
	lake := NewLake(t, sqlite)
	lake.bin = unpacked
	lake.Load(keyed, put(1, "a"), put(2, "b"))
	equal(t, "replay", lake.Tap("").Records.Show("id", "v"), `1,"a" 2,"b"`)
}

// linuxOnlyConfig narrows the committed configuration, since `goreleaser release` has no flag for one platform.
func linuxOnlyConfig(t *testing.T, dist string) string {
	t.Helper()
	committed, err := os.ReadFile("../.goreleaser.yaml")
	check(t, err)
	targets, here := regexp.MustCompile(`targets: \[.*\]`), "linux_"+runtime.GOARCH
	contains(t, "the list of targets", string(targets.Find(committed)), here)
	narrowed := fmt.Appendf(targets.ReplaceAll(committed, []byte("targets: ["+here+"]")), "dist: %q\n", dist)
	path := filepath.Join(t.TempDir(), "goreleaser.yaml")
	check(t, os.WriteFile(path, narrowed, 0o600))
	return path
}

func execute(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}
