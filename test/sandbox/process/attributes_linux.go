package process

import (
	"syscall"
)

// attributes also end the program if the sandbox is killed.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
