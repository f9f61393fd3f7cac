package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/orphans"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
)

type orphansOptions struct {
	*options
	managementOptions
	servers, thumbprints []string
	caFile               string
	delete, yes          bool
	replicaGracePeriod   time.Duration
}

func newOrphansCommand(shared *options) *cobra.Command {
	o := &orphansOptions{options: shared}
	cmd := &cobra.Command{
		Use:   "orphans",
		Short: "List the VMs and templates that Vesper has left behind, or delete such VMs",
		Long: `List the VMs and imported templates that carry Vesper's markers and belong to no object of this management cluster.
The replicas of fastClone are listed apart, each with its linked clones.

With --delete it asks, and then destroys the powered-off VMs that are proved to be this management cluster's
and unowned, and the replicas that nothing depends on. It says why it keeps each of the others. Disks that are
not a VM's own stay.

The vCenters and accounts are those of the clusters in all namespaces, and of their zones. VSPHERE_USERNAME and
VSPHERE_PASSWORD stand in for the manager's credentials file, and are the account for --vcenter.
The exit status is 2 if the management cluster or any vCenter could not be read, or a deletion failed.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	o.addFlags(flags)
	flags.StringSliceVar(&o.servers, "vcenter", nil, "a further vCenter, which no VSphereCluster names; may be repeated")
	flags.StringSliceVar(&o.thumbprints, "thumbprint", nil, "a SHA-1 or SHA-256 thumbprint that verifies a --vcenter; may be repeated")
	flags.StringVar(&o.caFile, "ca-file", "", "a file of PEM certificates that verifies a --vcenter")
	flags.BoolVar(&o.delete, "delete", false, "destroy the VMs that are proved to be unowned and the unused replicas, after a confirmation")
	flags.DurationVar(&o.replicaGracePeriod, "replica-grace-period", 5*time.Minute, "with --delete, the wait between retiring a replica and destroying it, which protects other management clusters' clones")
	flags.BoolVar(&o.yes, "yes", false, "with --delete, do not ask")
	return cmd
}

func (o *orphansOptions) run(cmd *cobra.Command) error {
	if o.yes && !o.delete {
		return errors.New("--yes applies only to --delete")
	}
	if o.replicaGracePeriod < 0 {
		return errors.New("--replica-grace-period must not be negative")
	}
	extra, err := o.extraVCenters()
	if err != nil {
		return err
	}
	api, _, err := o.connect()
	if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	search := orphans.Search{Client: api, ManagerNamespace: o.managerNamespace, AllowedServers: o.allowedServers, ExtraVCenters: extra}
	if o.delete {
		search.ReplicaGracePeriod = o.replicaGracePeriod
		search.Confirm = func(report *orphans.Report) error { return o.confirm(cmd, report) }
	}
	report, err := search.Run(klog.NewContext(cmd.Context(), logr.Discard()))
	if err != nil {
		return err
	}
	err = writeOrphans(cmd.OutOrStdout(), o.output, report)
	if len(report.Errors) > 0 {
		err = errors.Join(err, fmt.Errorf("the list is not complete:\n  %s", strings.Join(lists.Map(report.Errors, printable), "\n  ")))
	}
	if failed := report.Count(orphans.Failed); failed > 0 {
		err = errors.Join(err, fmt.Errorf("%d of the confirmed deletions failed", failed))
	}
	return err
}

// confirm asks on standard error, which leaves standard output to the report.
func (o *orphansOptions) confirm(cmd *cobra.Command, report *orphans.Report) error {
	if n := report.CountReplicas(orphans.Deletable); n > 0 {
		cmd.PrintErrf("The unused replicas (%d) are retired first, and destroyed %s later.\n", n, o.replicaGracePeriod)
	}
	if o.yes {
		return nil
	}
	if err := writeOrphans(cmd.ErrOrStderr(), formatTable, report); err != nil {
		return err
	}
	for _, failure := range report.Errors {
		cmd.PrintErrln("The list is not complete:", printable(failure))
	}
	defer cmd.PrintErrln()
	cmd.PrintErrf("\nDestroy %s? This cannot be undone. Type yes: ", deletables(report))
	answer := bufio.NewScanner(cmd.InOrStdin())
	if !answer.Scan() || !strings.EqualFold(strings.TrimSpace(answer.Text()), "yes") {
		return errors.New("nothing was deleted, since the answer was not yes; a script can pass --yes")
	}
	return nil
}

func deletables(report *orphans.Report) string {
	var kinds []string
	replicas := report.CountReplicas(orphans.Deletable)
	if vms := report.Count(orphans.Deletable) - replicas; vms > 0 {
		kinds = append(kinds, fmt.Sprintf("the deletable VMs (%d) with their own disks", vms))
	}
	if replicas > 0 {
		kinds = append(kinds, fmt.Sprintf("the unused replicas (%d)", replicas))
	}
	return strings.Join(kinds, " and ")
}

func (o *orphansOptions) extraVCenters() (targets []vsphere.Target, err error) {
	if len(o.servers) == 0 && (len(o.thumbprints) > 0 || o.caFile != "") {
		return nil, errors.New("--thumbprint and --ca-file apply only to a --vcenter")
	}
	var bundle []byte
	if o.caFile != "" {
		bundle, err = os.ReadFile(o.caFile)
		if err != nil {
			return nil, err
		}
	}
	for _, server := range o.servers {
		targets = append(targets, vsphere.Target{Server: server, Thumbprint: strings.Join(o.thumbprints, ","), CABundle: string(bundle)})
	}
	return targets, nil
}

func writeOrphans(out io.Writer, output format, report *orphans.Report) error {
	if output == formatJSON {
		return writeJSON(out, report)
	}
	var rows [][]string
	var below []string
	if len(report.VMs) > 0 {
		rows = [][]string{{"STATUS", "KIND", "SERVER", "VM", "ID", "POWER", "MARKER", "NOTE"}}
		below = []string{""}
	} else if len(report.Errors) == 0 {
		below = []string{"No orphans."}
	}
	if report.Notice != "" {
		below = append(below, report.Notice)
	}
	for _, vm := range report.VMs {
		rows = append(rows, []string{string(vm.Status), string(vm.Kind), vm.Server, vm.Path, vm.Ref, vm.PowerState, vm.Marker, noteOf(vm.Note, vm.Deletion)})
	}
	if report.Elsewhere > 0 {
		below = append(below, fmt.Sprintf("%d marked VMs or templates belong to other management clusters, and are not listed.", report.Elsewhere))
	}
	if len(report.Replicas) > 0 {
		if err := writeTable(out, rows, append(below, "")...); err != nil {
			return err
		}
		rows, below = replicaRows(report.Replicas), []string{""}
	}
	for _, account := range report.Searched {
		below = append(below, "Searched as "+account+".")
	}
	for _, warning := range report.Warnings {
		below = append(below, "Warning: "+warning+".")
	}
	return writeTable(out, rows, below...)
}

func replicaRows(replicas []orphans.Replica) [][]string {
	rows := [][]string{{"STATUS", "SERVER", "REPLICA", "ID", "SOURCE", "ACCOUNT", "CHILDREN", "NOTE"}}
	for _, r := range replicas {
		rows = append(rows, []string{string(r.Status), r.Server, r.Path, r.Ref, r.Source, r.Account, strconv.Itoa(len(r.Children)), noteOf(r.Note, r.Deletion)})
	}
	return rows
}

// noteOf has the verdict of a deletion, if one was asked for. Its line breaks are only our own.
func noteOf(listed string, deletion orphans.Deletion) string {
	if deletion.Verdict == "" {
		return printable(listed)
	}
	note := strings.TrimSuffix(strings.ToUpper(string(deletion.Verdict))+": "+printable(deletion.Reason), ": ")
	for _, disk := range deletion.KeptDisks {
		note += "\n  disk " + printable(disk) + " is not its own, and stays"
	}
	return note
}
