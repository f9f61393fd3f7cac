package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/version"
)

func newVersionCommand(shared *options) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if shared.output == formatJSON {
				return writeJSON(cmd.OutOrStdout(), version.Get())
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "vesper version", version.Get())
			return err
		},
	}
}
