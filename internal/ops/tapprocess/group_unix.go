//go:build unix

package tapprocess

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// watchdog leads the tap's process group. Its stdin is a pipe that only this program holds, so it ends when this
// program does, however that dies. The watchdog then removes the STATE's file, and kills the group.
const watchdog = `trap '' INT TERM HUP; echo; read -r _; rm -f -- "$1"; kill -s KILL 0`

// group is the tap and all that it has started.
type group struct {
	leader int
	// kill ends them all.
	kill func()
}

func startInGroup(tap *exec.Cmd, stateFile string) (*group, error) {
	leader := exec.Command("/bin/sh", "-c", watchdog, "singerlake-watchdog", stateFile)
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := leader.StdinPipe()
	if err != nil {
		return nil, err
	}
	ready, err := leader.StdoutPipe()
	if err == nil {
		err = leader.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the shell that watches it: %w", err)
	}
	g := &group{leader: leader.Process.Pid}
	g.kill = sync.OnceFunc(func() {
		g.signal(syscall.SIGKILL)
		_, _ = lifeline.Close(), leader.Wait() // it was killed
	})
	if _, err = io.ReadFull(ready, make([]byte, 1)); err == nil {
		tap.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.leader}
		err = tap.Start()
	}
	if err != nil {
		g.kill()
	}
	return g, err
}

// signal also wakes a tap that was stopped, as one is that reads the terminal.
func (g *group) signal(signal os.Signal) {
	_ = syscall.Kill(-g.leader, signal.(syscall.Signal)) // they may be gone
	_ = syscall.Kill(-g.leader, syscall.SIGCONT)
}
