// vesper-backup takes and fetches the snapshots of hosted control planes. It runs in their Jobs, and on the machine of
// whoever brings a cluster back from S3. It is a module of its own, so that the S3 client stays out of the manager.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
)

func main() {
	command := &cobra.Command{Use: "vesper-backup", Short: "Read the backups of hosted control planes in S3", SilenceUsage: true, SilenceErrors: true}
	command.CompletionOptions.DisableDefaultCmd = true
	command.AddCommand(newListCommand(), newKeysCommand(), newSnapshotCommand(), newCheckCommand(), newPruneCommand())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := command.ExecuteContext(ctx)
	stop()
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, err)
	if errors.Is(err, errNotCopied) {
		os.Exit(backup.NotCopiedStatus)
	}
	os.Exit(1)
}
