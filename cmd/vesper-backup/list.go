package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newListCommand() *cobra.Command {
	var s3 s3Flags
	command := &cobra.Command{
		Use: "list", Short: "List the snapshots in S3, each cluster's oldest first", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			b, err := s3.open()
			if err != nil {
				return err
			}
			all, err := b.list(command.Context(), "")
			if err != nil {
				return err
			}
			if len(all) == 0 {
				return fmt.Errorf("s3://%s/%s has no snapshot: check --prefix", b.name, b.folder)
			}
			for _, snapshot := range all {
				fmt.Println(snapshot.File)
			}
			return nil
		},
	}
	s3.addTo(command)
	return command
}
