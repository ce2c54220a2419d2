//go:build e2e

package e2e

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// hangLimit only keeps a hung program from taking the whole suite with it.
const hangLimit = 3 * time.Minute

// Output is what a finished program left behind.
type Output struct {
	Code           int // -1 if a signal killed it
	Stdout, Stderr string
}

// command does not use the test's context, which has ended by the time that the closing verify runs.
func (l *Lake) command(program string, args ...string) (*exec.Cmd, context.CancelFunc) {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	cmd := exec.CommandContext(ctx, filepath.Join(l.bin, program), append(args, "--config", l.Config())...)
	cmd.Dir = l.dir
	return cmd, cancel
}

func (l *Lake) run(code int, program, input string, args ...string) Output {
	l.t.Helper()
	cmd, cancel := l.command(program, args...)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || cmd.ProcessState.ExitCode() != code {
		l.t.Fatalf("%s %v: got %v, want exit status %d\n%s%s", program, args, err, code, &stdout, &stderr)
	}
	return Output{code, stdout.String(), stderr.String()}
}

// Load runs the target on these messages, and expects it to succeed.
func (l *Lake) Load(messages ...string) Output {
	l.t.Helper()
	return l.run(0, "target-iceberg", lines(messages...))
}

// LoadFails runs the target on these messages, and expects exit status 1.
func (l *Lake) LoadFails(messages ...string) Output {
	l.t.Helper()
	return l.run(1, "target-iceberg", lines(messages...))
}

// Tap replays the lake from a bookmark, or from the start if it is empty.
func (l *Lake) Tap(bookmark string) Replay {
	l.t.Helper()
	var args []string
	if bookmark != "" {
		args = []string{"--state", l.file(bookmark)}
	}
	return parseReplay(l.t, l.run(0, "tap-iceberg", "", args...).Stdout)
}

// CLI runs singerlake, and expects it to succeed.
func (l *Lake) CLI(args ...string) Output {
	l.t.Helper()
	return l.run(0, "singerlake", "", args...)
}

// Target is a load in progress.
type Target struct {
	lake   *Lake
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr strings.Builder
}

// Start starts a target that checkpoints often, and leaves its input open.
func (l *Lake) Start() *Target {
	l.t.Helper()
	cmd, cancel := l.With(`{"checkpoint_interval": "200ms"}`).command("target-iceberg")
	stdin, err := cmd.StdinPipe()
	check(l.t, err)
	stdout, err := cmd.StdoutPipe()
	check(l.t, err)
	target := &Target{lake: l, cmd: cmd, stdin: stdin, stdout: bufio.NewReader(stdout)}
	cmd.Stderr = &target.stderr
	l.t.Cleanup(cancel)
	check(l.t, cmd.Start())
	return target
}

// Send writes messages to the target.
func (r *Target) Send(messages ...string) {
	r.lake.t.Helper()
	if _, err := io.WriteString(r.stdin, lines(messages...)); err != nil {
		r.lake.t.Fatalf("send: %v\n%s", err, r.Wait().Stderr)
	}
}

// Checkpoint sends the messages and a STATE, and returns once the target has committed them.
func (r *Target) Checkpoint(n int, messages ...string) {
	r.lake.t.Helper()
	r.Send(append(messages, state(n))...)
	line, err := r.stdout.ReadString('\n')
	if err != nil {
		r.lake.t.Fatalf("no STATE came back: %v\n%s", err, r.Wait().Stderr)
	}
	equal(r.lake.t, "the printed STATE", line, printed(n))
}

// Signal signals the target and waits for it, with its input still open.
func (r *Target) Signal(signal os.Signal) Output {
	r.lake.t.Helper()
	check(r.lake.t, r.cmd.Process.Signal(signal))
	return r.Wait()
}

// Finish ends the input, and expects the target to succeed.
func (r *Target) Finish() Output {
	r.lake.t.Helper()
	check(r.lake.t, r.stdin.Close())
	out := r.Wait()
	equal(r.lake.t, "exit status after this log:\n"+out.Stderr, out.Code, 0)
	return out
}

// Wait waits for the target to exit, however it does.
func (r *Target) Wait() Output {
	r.lake.t.Helper()
	rest, err := io.ReadAll(r.stdout)
	check(r.lake.t, err)
	if err := r.cmd.Wait(); r.cmd.ProcessState == nil {
		r.lake.t.Fatal(err)
	}
	return Output{r.cmd.ProcessState.ExitCode(), string(rest), r.stderr.String()}
}
