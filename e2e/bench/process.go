//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

type command []string

// sample is the cost of one run.
type sample struct {
	seconds float64
	peakMiB float64 // summed over a pipeline
}

// pipeline times commands joined by pipes. With a nil out, the last one writes to /dev/null.
func (b *bench) pipeline(ctx context.Context, out io.Writer, commands ...command) (sample, error) {
	cmds, logs := make([]*exec.Cmd, len(commands)), make([]strings.Builder, len(commands))
	for i, c := range commands {
		cmds[i] = exec.CommandContext(ctx, c[0], c[1:]...)
		cmds[i].Env, cmds[i].Stdout, cmds[i].Stderr = b.env, out, &logs[i]
	}
	var ends []*os.File
	for i := 1; i < len(cmds); i++ {
		r, w, err := os.Pipe()
		if err != nil {
			return sample{}, err
		}
		cmds[i-1].Stdout, cmds[i].Stdin, ends = w, r, append(ends, r, w)
	}

	var errs []error
	began := time.Now()
	for _, cmd := range cmds {
		errs = append(errs, cmd.Start())
	}
	// Only the children may hold the pipes, or a reader would never see the end of its input.
	for _, end := range ends {
		errs = append(errs, end.Close())
	}
	var cost sample
	for i, cmd := range cmds {
		if err := cmd.Wait(); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w\n%s", cmd, err, &logs[i]))
			continue
		}
		cost.peakMiB += float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	}
	cost.seconds = time.Since(began).Seconds()
	return cost, errors.Join(errs...)
}

func (b *bench) output(ctx context.Context, commands ...command) (string, error) {
	var out strings.Builder
	_, err := b.pipeline(ctx, &out, commands...)
	return out.String(), err
}

// oneCore returns the prefix that pins a command to the first processor that this process may use.
func oneCore() (command, error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return nil, err
	}
	_, allowed, _ := strings.Cut(string(status), "Cpus_allowed_list:")
	var first int
	if _, err := fmt.Sscanf(strings.TrimSpace(allowed), "%d", &first); err != nil {
		return nil, fmt.Errorf("find a processor: %w", err)
	}
	return command{"taskset", "--cpu-list", fmt.Sprint(first)}, nil
}
