package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/fleet"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/timeline"
)

type describeOptions struct {
	*options
	managementOptions
	namespace, screenshot string
}

func newDescribeCommand(shared *options) *cobra.Command {
	o := &describeOptions{options: shared}
	cmd := &cobra.Command{
		Use:   "describe [NAMESPACE/]MACHINE",
		Short: "Show a machine's conditions, Events and vCenter tasks on one timeline",
		Long: `Show a machine's conditions, Events and vCenter tasks on one timeline. It changes nothing.

MACHINE is the name of a Machine, or of its VSphereMachine, VSphereVM or Node. vCenter is read with the machine's own
account. What cannot be read is named below the timeline. The exit status is 2 if a screenshot could not be saved.`,
		Example: "  vesper describe prod-md-0-x7k2p\n  vesper describe team/prod-md-0-x7k2p --screenshot console.png",
		Args:    checkDescribeArgs,
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	o.addFlags(flags)
	flags.StringVarP(&o.namespace, "namespace", "n", "", "the machine's namespace; by default all are searched")
	flags.StringVar(&o.screenshot, "screenshot", "", "save the VM's console to this `file`, as a PNG")
	return cmd
}

func checkDescribeArgs(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("name one machine, as in: vesper describe MACHINE [--screenshot FILE]")
	}
	return nil
}

func (o *describeOptions) run(cmd *cobra.Command, name string) error {
	api, _, err := o.connect()
	if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	machine, err := fleet.Find(cmd.Context(), api, cleanName(o.namespace), name)
	if err != nil {
		return err
	}
	query := timeline.Query{Client: api, ManagerNamespace: o.managerNamespace, AllowedServers: o.allowedServers, Screenshot: o.screenshot != ""}
	report, err := query.Run(cmd.Context(), machine)
	if err != nil {
		return err
	}
	if err := writeTimeline(cmd.OutOrStdout(), o.output, report); err != nil || !query.Screenshot {
		return err
	}
	if report.ScreenshotErr != nil {
		return fmt.Errorf("no screenshot was saved: %w", report.ScreenshotErr)
	}
	// A console may show a join token.
	return os.WriteFile(o.screenshot, report.Screenshot, 0o600)
}

func writeTimeline(out io.Writer, output format, report *timeline.Report) error {
	if output == formatJSON {
		return writeJSON(out, report)
	}
	var facts [][]string
	for i, cell := range machineRow(report.Machine) {
		facts = append(facts, []string{machineColumns[i], cell})
	}
	if replica := report.Machine.Replica; replica != "" {
		facts = append(facts, []string{"REPLICA", replica})
	}
	if err := writeTable(out, facts, ""); err != nil {
		return err
	}
	rows := [][]string{{"TIME", "KIND", "OBJECT", "WHAT", "STATUS", "MESSAGE"}}
	for _, e := range report.Timeline {
		rows = append(rows, []string{e.Time.Format(time.RFC3339), string(e.Kind), e.Object, e.Name, e.Status, e.Message})
	}
	return writeTable(out, rows, lists.Map(report.Notes, asNote)...)
}
