package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/management"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/manifest"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/zones"
)

// Management is a management cluster that runs CAPV, or Vesper already.
type Management struct {
	// Client has management.Scheme.
	Client   client.Reader
	Versions discovery.ServerVersionInterface
	// Namespace, if set, is the only one whose clusters are checked.
	Namespace string
	// ManagerNamespace has the Secrets of VSphereClusterIdentities.
	ManagerNamespace string
	// AllowedServers means what the manager's flag of that name does.
	AllowedServers []string
	// ManagerFlags are those of Vesper's manager.
	ManagerFlags *pflag.FlagSet
}

// Run says what Vesper would do differently from CAPV. It fails only if the management cluster cannot be read.
func (m Management) Run(ctx context.Context) (*Report, error) {
	reader, err := management.NewReader(ctx, m.Client)
	if err != nil {
		return nil, err
	}
	objects, machines, err := readObjects(ctx, reader, m.Namespace)
	if err != nil {
		return nil, err
	}
	s := scope{Report: &Report{}, manifest: manifest.Of(objects), complete: true}
	upgrade := upgradeCheck{scope: s, Management: m, reader: reader}
	installed, err := upgrade.checkInstallation(ctx)
	if err := errors.Join(err, upgrade.checkSupervisor(ctx)); err != nil {
		return nil, err
	}
	accounts, err := management.NewAccounts(ctx, reader, m.ManagerNamespace, installed.allowedServers)
	if err != nil {
		return nil, err
	}
	open := &sessions{pool: vsphere.NewPool()}
	defer open.logOut(ctx)
	logins := managementLogins{
		Report: s.Report, installation: installed, accounts: accounts, sessions: open,
		certificates: map[vsphere.Target]result{}, logins: map[login]result{},
	}
	vCenter := vCenterCheck{scope: s, sessionFor: logins.sessionFor}

	vCenter.checkClusters(ctx)
	vCenter.checkSelectedZones(ctx, installed.onVesper)
	groups, used := s.ownedGroups()
	checkStoredObjects(ctx, s.Report, objects, machines, used)
	vCenter.checkGroups(ctx, groups)
	if !installed.onVesper {
		vCenter.checkCloneModes(ctx, groups)
	}
	vCenter.checkVMs(ctx, manifest.All[*infrav1.VSphereVM](manifest.Of(machines)))
	checkReplicas(ctx, s.Report, open.all)
	checkPrivileges(ctx, s.Report, open.all)
	return summarize(s.Findings), nil
}

// readObjects returns the VSphereMachines and VSphereVMs apart: they are many, and some checks go through all other objects.
func readObjects(ctx context.Context, reader client.Reader, namespace string) (objects, machines []client.Object, err error) {
	if namespace != "" {
		if err := reader.Get(ctx, client.ObjectKey{Name: namespace}, &corev1.Namespace{}); err != nil {
			return nil, nil, fmt.Errorf("--namespace: %w", err)
		}
	}
	objects, err = listAll(ctx, reader, namespace,
		&infrav1.VSphereClusterList{}, &infrav1.VSphereClusterTemplateList{}, &infrav1.VSphereMachineTemplateList{}, &infrav1.VSphereImageList{},
		&infrav1.VSphereClusterIdentityList{}, &infrav1.VSphereDeploymentZoneList{}, &infrav1.VSphereFailureDomainList{},
		&clusterv1.ClusterList{}, &controlplanev1.KubeadmControlPlaneList{}, &clusterv1.MachineDeploymentList{}, &clusterv1.MachineSetList{})
	if err != nil {
		return nil, nil, err
	}
	// A deployment stands for its sets, of which the older make no more machines.
	objects = slices.DeleteFunc(objects, func(object client.Object) bool {
		_, set := object.(*clusterv1.MachineSet)
		return set && metav1.GetControllerOf(object) != nil
	})
	machines, err = listAll(ctx, reader, namespace, &infrav1.VSphereMachineList{}, &infrav1.VSphereVMList{})
	return objects, machines, err
}

// listAll reads the namespace's objects and those that have none. A kind that is not installed has no objects.
func listAll(ctx context.Context, reader client.Reader, namespace string, lists ...client.ObjectList) (objects []client.Object, _ error) {
	for _, list := range lists {
		items, err := loop.List[client.Object](ctx, reader, list, nil, client.InNamespace(namespace))
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("reading the management cluster: %w", err)
		}
		objects = append(objects, items...)
	}
	return objects, nil
}

// checkSelectedZones leaves out the zones that the manager would not check either.
func (v vCenterCheck) checkSelectedZones(ctx context.Context, onVesper bool) {
	clusters := manifest.All[*infrav1.VSphereCluster](v.manifest)
	for _, zone := range manifest.All[*infrav1.VSphereDeploymentZone](v.manifest) {
		selecting := slices.DeleteFunc(slices.Clone(clusters), func(c *infrav1.VSphereCluster) bool { return !zones.Selects(c.Spec, zone) })
		if len(selecting) == 0 {
			continue
		}
		for _, cluster := range selecting {
			if cluster.Spec.Server != zone.Spec.Server && !isAway(cluster, zone) && !onVesper {
				v.add(Warning, CheckZone, manifest.Name(cluster), "zone %s spells its server differently, so CAPV does not select it, and Vesper does\n"+
					"if new machines are not to go there, narrow failureDomainSelector", zone.Name)
			}
		}
		if domain := v.domainOf(zone); domain != nil {
			v.checkZone(ctx, zone, domain)
		}
	}
}

// checkCloneModes finds the templates of which CAPV makes linked clones, and Vesper full ones.
func (v vCenterCheck) checkCloneModes(ctx context.Context, groups []group) {
	for _, g := range groups {
		to := g.access()
		if to.Server == "" {
			continue
		}
		if session := v.sessionFor(ctx, g.source, to); session != nil && session.ResizeUnlinks(ctx, g.spec.VirtualMachineCloneSpec) {
			v.add(Warning, CheckTemplate, g.subject(), "cloneMode is not set, and the disk sizes are not the template's: CAPV makes linked clones and ignores the sizes, "+
				"and Vesper makes full clones of those sizes\nto keep linked clones, use a template with cloneMode linkedClone")
		}
	}
}

const newTemplate = "Vesper makes no new machine from it: fix that in vCenter, or use a new template"

// The checks that are shared with manifests describe one object, and say nothing of a takeover. These make up for that.
var (
	okMessages = map[Check]string{
		CheckInventory:  "every name was found",
		CheckTemplate:   "it can be cloned",
		CheckPrivileges: "the accounts that logged in have every privilege that new machines need",
	}
	remedies = map[Check]string{
		CheckZone:       "Vesper makes no new machine in that zone: fix it in vCenter, or name another",
		CheckInventory:  newTemplate,
		CheckTemplate:   newTemplate,
		CheckSpace:      newTemplate,
		CheckPrivileges: "making or deleting a VM fails without it: grant it",
	}
)

// summarize rewords the findings so that a fleet's are equal, and groups them.
func summarize(findings []Finding) *Report {
	var worded Report
	lacking := slices.ContainsFunc(findings, func(f Finding) bool { return f.Check == CheckPrivileges && f.Status != OK })
	for _, f := range findings {
		if f.Check == CheckPrivileges && f.Status == OK && lacking {
			continue // It is about one account, and its new message would be about all.
		}
		if ok := okMessages[f.Check]; f.Status == OK && ok != "" {
			f.Message = ok
		} else if remedy := remedies[f.Check]; f.Status == Problem && remedy != "" {
			f.Message += "\n" + remedy
		}
		if f.Check == CheckManifest {
			f.Check = CheckObject
		}
		worded.add(f.Status, f.Check, f.Subject, "%s", f.Message)
	}
	worded.sort()
	return worded.grouped()
}
