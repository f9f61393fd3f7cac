// Package process runs the sandbox's programs.
package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	stopTimeout  = 5 * time.Second
	readyTimeout = 2 * time.Minute
)

// Process is a running program whose output goes to a log.
type Process struct {
	// Log is the path of the log.
	Log string

	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs a program, with env added to its environment. Ctrl-C does not reach it: its owner stops it.
func Start(logPath string, env []string, program string, args ...string) (*Process, error) {
	output, err := os.OpenFile(logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	p := &Process{Log: logPath, cmd: exec.Command(program, args...), exited: make(chan struct{})} //nolint:noctx // Stop ends it.
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = append(os.Environ(), env...), output, output, attributes()
	if err := p.cmd.Start(); err != nil {
		return nil, errors.Join(err, output.Close())
	}
	go func() {
		_, _ = p.cmd.Wait(), output.Close() // The log says why it ended.
		close(p.exited)
	}()
	return p, nil
}

// Exited reports whether the program has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// ExitCode is that of a program that has ended, or -1 if a signal ended it.
func (p *Process) ExitCode() int { return p.cmd.ProcessState.ExitCode() }

// Stop asks the program to end, and kills it if it does not.
func (p *Process) Stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It may have ended already.
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		p.Kill()
	}
}

// Kill ends the program as a crash would.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.exited
}

// Await waits until a URL answers 200, and fails if the program ends first.
func (p *Process) Await(ctx context.Context, web *http.Client, url string) error {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, readyTimeout, true, func(ctx context.Context) (bool, error) {
		if p.Exited() {
			return false, errors.New("it exited")
		}
		return Answers(ctx, web, url), nil
	})
	if err != nil {
		return fmt.Errorf("%s did not become ready: %w (see %s)", filepath.Base(p.cmd.Path), err, p.Log)
	}
	return nil
}

// Answers reports whether a URL answers 200.
func Answers(ctx context.Context, web *http.Client, url string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := web.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// WriteFiles writes files below a folder, by their relative paths.
func WriteFiles(folder string, files map[string][]byte) error {
	for name, content := range files {
		target := filepath.Join(folder, name)
		if present, err := os.ReadFile(target); err == nil && bytes.Equal(present, content) {
			continue
		}
		// A running program may read the file at any moment, so it is replaced whole.
		if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o700), os.WriteFile(target+".new", content, 0o600), os.Rename(target+".new", target)); err != nil {
			return err
		}
	}
	return nil
}
