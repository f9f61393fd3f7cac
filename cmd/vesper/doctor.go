package main

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/doctor"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/manifest"
)

func newDoctorCommand(shared *options) *cobra.Command {
	var files []string
	cmd := &cobra.Command{
		Use:   "doctor -f FILE",
		Short: "Check a manifest against vCenter before it is applied",
		Long: `Check a manifest against vCenter before it is applied: the certificate, the login, every inventory name,
the template, free space, the size of address pools, and privileges. It changes nothing, and needs no
Kubernetes cluster.

The account comes from the manifest's Secret, or else from VSPHERE_USERNAME and VSPHERE_PASSWORD.
The exit status is 1 if there is a problem, and 2 if the command could not run.`,
		Example: "  vesper doctor -f cluster.yaml -f zones.yaml\n  clusterctl generate cluster demo | vesper doctor -f -",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 || len(files) == 0 {
				return errors.New("name each manifest with -f FILE, or standard input with -f -")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return runDoctor(cmd, shared, files) },
	}
	cmd.Flags().StringArrayVarP(&files, "filename", "f", nil, "a manifest in YAML or JSON, or - for standard input; may be repeated")
	return cmd
}

func runDoctor(cmd *cobra.Command, shared *options, files []string) error {
	m := &manifest.Manifest{}
	for _, name := range files {
		if err := readManifest(cmd, m, name); err != nil {
			return err
		}
	}
	report := doctor.Examine(cmd.Context(), m, shared.managerNamespace)
	if err := cmd.Context().Err(); err != nil {
		return errors.New("interrupted")
	}
	if err := writeFindings(cmd.OutOrStdout(), shared.output, report); err != nil || report.Problems == 0 {
		return err
	}
	return errProblem
}

func readManifest(cmd *cobra.Command, m *manifest.Manifest, name string) error {
	if name == "-" {
		return m.Read(cmd.Context(), "standard input", cmd.InOrStdin())
	}
	file, err := os.Open(name) //nolint:gosec // The operator names the file.
	if err != nil {
		return err
	}
	return errors.Join(m.Read(cmd.Context(), name, file), file.Close())
}

func writeFindings(out io.Writer, output format, report *doctor.Report) error {
	if output == formatJSON {
		return writeJSON(out, report)
	}
	rows := [][]string{{"STATUS", "CHECK", "FINDING"}}
	for _, f := range report.Findings {
		status := string(f.Status)
		if f.Status == doctor.Problem {
			status = strings.ToUpper(status)
		}
		rows = append(rows, []string{status, string(f.Check), f.Subject + "\n  " + strings.ReplaceAll(f.Message, "\n", "\n  ")})
	}
	return writeTable(out, rows, "", report.Summary())
}
